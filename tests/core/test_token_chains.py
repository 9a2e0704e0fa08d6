"""A token that was made with a token ends with it."""

from datetime import timedelta

from django.utils import timezone

from console.core.models import AuditEntry, Token
from console.core.models.tokens import MAX_CHAIN
from tests.support.forms import submit


def works(person):
    return person.api("GET", "portal/").status_code == 200


def test_revoking_a_token_revokes_those_made_with_it_and_no_others(world):
    first, sibling = world.member.through_token(), world.member.through_token()
    second = first.through_token()
    third = second.through_token(readOnly=True)
    assert submit(world.member, "/tokens/_new/", name="by-hand").status_code == 200
    assert world.admin.api("DELETE", first.token.url()).status_code == 204
    assert list(map(works, (first, second, third, sibling, world.member))) == [False, False, False, True, True]
    assert AuditEntry.objects.filter(subject_uid=third.token.pk, action="Deleted", user_name="ada").exists()
    world.admin.api("DELETE", world.member.token.url())
    assert [token.name for token in world.member.user.tokens.all()] == ["by-hand"]


def test_a_token_expires_no_later_than_the_one_that_made_it(world):
    short = world.member.through_token(ttlDays=1)
    long = short.through_token(ttlDays=3650).through_token(ttlDays=3650)
    ends = {long.get(each.token.url())["status"]["expiresAt"] for each in (short, long)}
    assert len(ends) == 1 and works(long)
    Token.objects.filter(pk=short.token.pk).update(created_at=timezone.now() - timedelta(days=2))
    assert "has expired" in long.api("GET", "portal/").text
    counts = [len(world.member.get(f"tokens/?phase={phase}")["items"]) for phase in ("Expired", "Active")]
    assert counts == [3, 1]


def test_a_chain_of_tokens_has_an_end(world):
    person = world.member
    for _ in range(MAX_CHAIN - 1):
        person = person.through_token()
    answer = person.try_create("tokens/", "")
    assert (answer.status_code, f"at most {MAX_CHAIN} long" in answer.text) == (409, True)
