from console.core.models import Change, TenantResource
from console.core.values.problems import no_such


def refuse_foreign(obj: TenantResource, change: Change, *fields: str) -> None:
    """The admin offers a superuser the objects of every tenant."""
    for field in fields:
        uid = obj.serializable_value(field)
        if uid and change.is_sound(field) and not (change.old and change.old.serializable_value(field) == uid):
            named = getattr(obj, field)
            if named.tenant_id != obj.tenant_id:
                change.refuse(field, no_such(named.noun(), named))
