import pytest
from allauth.mfa.models import Authenticator
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP
from django.core.management import call_command
from django.db import connection

from console.core.ops import keyring
from console.core.values import secrets
from console.environment import StartupError, new_key
from tests.contracts.examples import make_examples


@pytest.fixture
def use_keys(monkeypatch):
    def use(*keys):
        monkeypatch.setenv("MOORAGE_ENCRYPTION_KEYS", ", ".join(keys))
        secrets.reload_keys()

    yield use
    monkeypatch.undo()
    secrets.reload_keys()


def every_secret(user):
    columns = [list(rows.order_by("pk").values_list(field.name)) for rows, field in keyring._columns()]
    factors = {each.type: each for each in Authenticator.objects.filter(user=user)}
    return columns, secrets.decrypt(factors["totp"].data["secret"]), factors["recovery_codes"].wrap().get_unused_codes()


@pytest.mark.slow
def test_after_a_rotation_the_new_key_alone_decrypts_everything(world, use_keys):
    old, new, user = new_key(), new_key(), world.member.user
    use_keys(old)
    make_examples(world)
    TOTP.activate(user, "JBSWY3DPEHPK3PXP")
    RecoveryCodes.activate(user)
    before = every_secret(user)
    assert sum(map(len, before[0])) >= 8

    use_keys(new)
    with pytest.raises(StartupError, match="a key that Moorage has not been given"):
        keyring.check()
    use_keys(new, old)
    assert "The other keys can now leave" in call_command("rotatekeys")
    use_keys(new)
    keyring.check()
    assert every_secret(user) == before


@pytest.mark.parametrize("text", ["hunter2", ",", "A" * 43 + "=," + "B" * 42])
def test_an_invalid_key_is_refused_without_being_shown(use_keys, text):
    with pytest.raises(StartupError, match=r"^MOORAGE_ENCRYPTION_KEYS must hold keys of 32 [a-z0-9, ]+\.$"):
        use_keys(text)


def test_a_column_that_a_migration_has_yet_to_encrypt_is_no_sign_of_a_missing_key(world):
    world.local_cluster("c", 0)
    world.root.create("clusters/c/addons/", "a", manifest="{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
    with connection.cursor() as cursor:
        cursor.execute("UPDATE nodes_addon SET manifest = 'kind: ConfigMap'")
        assert cursor.rowcount == 1
    keyring.check()
