"""Django's settings. Everything that an operator can change is in `console.variables`."""

import warnings
from pathlib import Path
from urllib.parse import unquote, urlsplit

import dj_database_url
import django_stubs_ext
from csp.constants import NONE, SELF
from pythonjsonlogger.core import RESERVED_ATTRS

from console.environment import SIGNING_KEY, SOURCE_ROOT, Environment

django_stubs_ext.monkeypatch()
# asyncssh imports cryptography's deprecated DSA classes.
warnings.filterwarnings("ignore", module=r"asyncssh\.crypto")

MOORAGE = Environment.read()
SECRET_KEY = MOORAGE.key(SIGNING_KEY)
ENCRYPTION_KEYS = MOORAGE.encryption_keys()

DEBUG = False
_public = urlsplit(MOORAGE.url)
CSRF_TRUSTED_ORIGINS = [url for url in (MOORAGE.url, MOORAGE.tls.url) if url]
_hostnames = {str(urlsplit(url).hostname) for url in (*CSRF_TRUSTED_ORIGINS, MOORAGE.own_url)}
ALLOWED_HOSTS = sorted(f"[{name}]" if ":" in name else name for name in _hostnames | {"localhost", "127.0.0.1", "::1"})
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
# HSTS on localhost would apply to all of its ports.
SECURE_HSTS_SECONDS = 180 * 24 * 3600 if _public.scheme == "https" and _public.hostname != "localhost" else 0
# Subdomains and preloading are for the domain's owner to decide. A redirect would loop behind a proxy that does not say
# that it ended TLS, and would turn away health checks on the plain port.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W008", "security.W021"]
# Escaping can make a full config map six times as long.
DATA_UPLOAD_MAX_MEMORY_SIZE = 8 * 1024 * 1024
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [NONE],
        "script-src": [SELF],
        "style-src": [SELF],
        "img-src": [SELF, "data:"],
        "font-src": [SELF],
        "connect-src": [SELF],
        "form-action": [SELF],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}

INSTALLED_APPS = [
    "django.contrib.admin",
    "console.core",  # before auth, whose changepassword it replaces
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.forms",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
    "django_filters",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "console.embedded",
    "clusters",
    "clusters.edge",
    "nodes",
    "nodes.inventory",
    "tenancy",
    "console.site",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "console.core.http.middleware.time_requests",
    "console.core.http.middleware.record_origin",
    "console.core.http.attachments.offer_generic_types",
    "console.core.http.shares.share_requests",
    "console.core.http.unavailable.AnswerWhenUnavailable",
    # Last, and synchronous: all middleware before it then runs in one thread, instead of switching threads twice each.
    "console.core.http.middleware.refuse_null_characters",
]

ROOT_URLCONF = "console.urls"
ASGI_APPLICATION = "console.asgi.application"
USE_I18N = False
TIME_ZONE = "UTC"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# A wheel carries templates/ and static/ inside this package; a checkout has them beside it.
_assets = Path(__file__).parent if (Path(__file__).parent / "static").is_dir() else SOURCE_ROOT
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "console.core.pages.tags",
                "tenancy.pages.tags",
                "console.site.alerts.tags",
                "console.site.workloads.tags",
                "django.templatetags.static",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "console.site.navigation.sidebar",
            ],
        },
    }
]
FORM_RENDERER = "django.forms.renderers.TemplatesSetting"
STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True
# WhiteNoise hands ASGI a plain file, which Django then reads whole. These files are small.
warnings.filterwarnings("ignore", "StreamingHttpResponse must consume synchronous iterators")

DATABASES = {"default": dj_database_url.parse(MOORAGE.database_url, conn_health_checks=True)}
DATABASES["default"]["OPTIONS"] = {
    # Detect a dead server within seconds, instead of hours.
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "tcp_user_timeout": 20_000,
    **DATABASES["default"].get("OPTIONS", {}),
    "pool": {"min_size": 1, "max_size": 48, "max_idle": 20, "timeout": 10},
    "connect_timeout": 5,
}

_broker = urlsplit(MOORAGE.broker_url)
CELERY_BROKER_URL = f"redis+socket://{unquote(_broker.path)}" if _broker.scheme == "unix" else MOORAGE.broker_url
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
CELERY_BROKER_TRANSPORT_OPTIONS = {"socket_timeout": 5, "max_retries": 0}
CELERY_TASK_IGNORE_RESULT = True
CELERY_TASK_PUBLISH_RETRY = False  # the sweep sends again whatever is lost
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = False
CHANNEL_LAYERS = {
    "default": {
        "BACKEND": "channels_redis.pubsub.RedisPubSubChannelLayer",
        "CONFIG": {"hosts": [{"address": MOORAGE.broker_url, "socket_connect_timeout": 2}], "prefix": "moorage"},
    }
}
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        "LOCATION": MOORAGE.broker_url,
        "KEY_PREFIX": "moorage",
        "OPTIONS": {"socket_timeout": 2},
    }
}

AUTH_USER_MODEL = "core.User"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
LOGIN_URL = "account_login"
LOGIN_REDIRECT_URL = "/"
ACCOUNT_ADAPTER = "console.core.auth.signin.AccountAdapter"
ACCOUNT_DEFAULT_HTTP_PROTOCOL = _public.scheme
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGOUT_REDIRECT_URL = LOGIN_URL
ACCOUNT_RATE_LIMITS = {"login": "30/m/ip", "login_failed": "10/m/ip,5/5m/key"}
ACCOUNT_REAUTHENTICATION_METHODS = ["password"]
ACCOUNT_SESSION_REMEMBER = True
ACCOUNT_SIGNUP_FIELDS = ["username*", "password1*"]
ACCOUNT_USER_MODEL_EMAIL_FIELD = None
ACCOUNT_USER_MODEL_USERNAME_FIELD = "name"
AUTHENTICATION_BACKENDS = ["console.core.auth.signin.PasswordBackend"]
MFA_ADAPTER = "console.core.auth.twofactor.TwoFactorAdapter"
MFA_RECOVERY_CODES_SHOW_ONCE = True
MFA_TOTP_ISSUER = f"Moorage at {_public.hostname}".replace(":", "-")
MFA_TOTP_TOLERANCE = 1
SOCIALACCOUNT_ADAPTER = "console.core.auth.sso.flow.ProviderAdapter"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["console.core.auth.authentication.BearerAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": [
        "rest_framework.permissions.IsAuthenticated",
        "console.core.auth.authentication.WithinLimits",
        "console.core.api.declared.OnlyDeclaredInput",
    ],
    "DEFAULT_THROTTLE_CLASSES": ["console.core.http.shares.ApiShare"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "console.core.api.parsers.AnyAccept",
    "DEFAULT_PARSER_CLASSES": ["console.core.api.parsers.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PAGINATION_CLASS": "console.core.api.lists.ItemsPagination",
    "DEFAULT_SCHEMA_CLASS": "console.core.api.schema.Schema",
    "EXCEPTION_HANDLER": "console.core.api.errors.handle",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Moorage API",
    "DESCRIPTION": "Send a token as `Authorization: Bearer TOKEN`. Make one on the Tokens page.",
    "VERSION": "v1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "SERVE_INCLUDE_SCHEMA": False,
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": ["console.core.api.schema.drop_unused_components"],
    "GET_LIB_DOC_EXCLUDES": "console.core.api.schema.undocumented_bases",
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "/static/moorage/logo.svg",
    # Swagger UI draws only the routes in view, so the browser's search cannot replace its filter. Deep links would put
    # a link inside each button, which a screen reader cannot announce.
    "SWAGGER_UI_SETTINGS": {"deepLinking": False, "validatorUrl": None, "docExpansion": "list", "filter": True},
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"format": "%(asctime)s %(processName)s %(levelname)s %(name)s: %(message)s"},
        "json": {
            "()": "pythonjsonlogger.json.JsonFormatter",
            "fmt": ["levelname", "processName", "name", "message"],
            "rename_fields": {
                "levelname": "level",
                "processName": "process",
                "name": "logger",
                "exc_info": "traceback",
            },
            # Django adds the request to a record, and its text would put the query string in the log.
            "reserved_attrs": [*RESERVED_ATTRS, "request"],
            "timestamp": "time",
        },
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": MOORAGE.log_format}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        "moorage": {"level": "INFO" if MOORAGE.is_verbose else "WARNING"},
    },
}
