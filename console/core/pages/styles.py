from csp.constants import UNSAFE_INLINE
from csp.decorators import csp_update

#: Decorates a page whose library writes inline styles, as xterm and Swagger UI do.
with_inline_styles = csp_update({"style-src": [UNSAFE_INLINE]})
