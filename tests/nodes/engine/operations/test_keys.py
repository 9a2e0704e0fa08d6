"""The stages of a key rotation."""

from dataclasses import replace
from itertools import pairwise

import pytest
from cryptography import x509
from cryptography.x509.verification import PolicyBuilder, Store, VerificationError

from clusters.pki.certificates import Request
from nodes.engine import components
from nodes.engine.components import encryption
from nodes.engine.topology.keys import AUTHORITIES, ClusterKeys
from tests.support.built import built
from tests.support.engine import KEYS, layout_of


def stages(keys):
    trusting = keys.with_new_keys(AUTHORITIES, service_account=True, encryption=True)
    return keys, trusting, trusting.switched(), trusting.switched().without_old_keys()


def accepts(authorities, keys):
    """Whether a client that trusts these accepts a server's certificate from these keys."""
    leaf, *chain = x509.load_pem_x509_certificates(
        keys.issue("kubernetes", Request("api", names=("api",))).certificate.encode()
    )
    store = Store(x509.load_pem_x509_certificates(authorities.encode()))
    try:
        return bool(PolicyBuilder().store(store).build_server_verifier(x509.DNSName("api")).verify(leaf, chain))
    except VerificationError:
        return False


def test_hosts_in_neighbouring_stages_accept_each_others_keys():
    for first, second in pairwise(stages(KEYS)):
        for one, other in ((first, second), (second, first)):
            assert all(one.authorities[name].certificate in other.trusted(name) for name in AUTHORITIES)
            assert one.service_account_key in other.service_account_keys
            assert other.encryption_keys[one.encryption_key_name] == one.encryption_key


def test_the_end_trusts_no_old_key_and_still_decrypts_with_the_old_one():
    last = stages(KEYS)[-1]
    assert not any(KEYS.trusted(name) in last.trusted(name) for name in AUTHORITIES)
    assert KEYS.service_account_key not in last.service_account_keys
    assert list(last.encryption_keys) == ["key2", "key1"] and last.encryption_keys["key1"] == KEYS.encryption_key


def test_each_stage_can_be_repeated():
    _, trusting, switched, last = stages(KEYS)
    assert trusting.with_new_keys(AUTHORITIES, service_account=True, encryption=True) == trusting
    assert (switched.switched(), last.without_old_keys(), trusting.without_old_keys()) == (switched, last, trusting)


def test_a_client_that_knows_only_the_first_authority_accepts_later_servers():
    assert accepts(KEYS.trusted("kubernetes"), stages(KEYS)[-1])
    assert not accepts(ClusterKeys.generate().trusted("kubernetes"), stages(KEYS)[-1])


@pytest.mark.parametrize("stage", [1, 2, 3])
def test_every_stage_reinstalls_each_unit_that_has_a_certificate(world, stage):
    layout = layout_of(built(world))
    before, after = (
        components.for_host(replace(layout, keys=keys), layout.hosts[0])
        for keys in stages(layout.keys)[stage - 1 :][:2]
    )
    changed = {unit for unit in after if after[unit].digest != before[unit].digest}
    assert changed == {unit for unit, component in after.items() if component.certificates}


def test_a_rehearsal_gets_every_key_that_decrypts_and_no_other():
    inherited = [
        {"resources": ["secrets"], "providers": [{"aescbc": {"keys": [{"name": "old", "secret": "c2VjcmV0"}]}}]}
    ]
    real = stages(KEYS)[-1].model_copy(update={"inherited_encryption": inherited})
    copy = real.only_for_decrypting()
    assert encryption.configuration(copy) == encryption.configuration(real)
    private = [real.service_account_key, real.console.key, *(pair.key for pair in real.authorities.values())]
    assert not any(repr(key) in repr(copy.model_dump()) for key in private)
