from csp.constants import UNSAFE_INLINE
from csp.decorators import csp_update

#: For a page whose library writes styles as it runs, as xterm and Swagger UI do. They load nothing from another host.
with_inline_styles = csp_update({"style-src": [UNSAFE_INLINE]})
