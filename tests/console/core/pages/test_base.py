from console.core.models import User
from tests.support.forms import inputs, submit


def test_forms_of_a_deleted_object_do_not_act_on_a_new_one_of_that_name(world):
    edit, delete = (inputs(world.admin, f"/users/mel/{word}/") for word in ("edit", "delete"))
    world.admin.api("DELETE", "users/mel/")
    world.admin.create("users/", "mel")
    assert world.admin.pages.post("/users/mel/edit/", edit | {"is_administrator": "on"}).status_code == 409
    assert world.admin.pages.post("/users/mel/delete/", delete).status_code == 409
    assert not User.objects.get(name="mel").is_administrator


def test_the_tenant_in_the_form_counts_and_not_the_one_in_the_url(world):
    submit(world.root, "/users/_new/", name="kim", tenant="other")
    submit(world.root, "/users/_new/?tenant=other", name="lou", tenant="default")
    assert [User.objects.get(name=name).tenant.name for name in ("kim", "lou")] == ["other", "default"]
    assert submit(world.admin, "/users/_new/", name="spy", tenant="other").status_code == 404


def test_an_objects_pages_name_its_tenant_and_lead_back_to_it(world):
    for word in ("", "edit/", "delete/"):
        page = world.root.pages.get(f"/users/sam/{word}").text
        assert "Tenant: other" in page and 'href="/users/?tenant=other"' in page
    assert submit(world.root, "/users/sam/delete/")["Location"] == "/users/?tenant=other"
    assert "Tenant: default" not in world.root.pages.get("/users/mel/").text


def test_picking_a_tenant_keeps_the_rows_of_the_cluster_wizard(world):
    row = {"host": "host-3", "host-3-host_address": "192.0.2.7", "host-3-etcd": "on"}
    page = submit(world.root, "/clusters/_new/", name="lab", tenant="other", _redraw="tenant", **row)
    [host] = page.context["hosts"]
    assert [host[name].value() for name in ("host_address", "etcd", "worker")] == ["192.0.2.7", True, False]
    assert (page.context["form"]["name"].value(), host.instance.tenant.name) == ("lab", "other")
    assert world.root.get("clusters/")["items"] == []


def test_another_driver_keeps_the_name_and_none_of_the_settings(world):
    url = "/cloudcredentials/_new/?driver=ssh"
    typed = {"name": "mine", "config_sshKey": "typed-key", "config_token": "typed-token"}
    page = submit(world.root, url, **typed, driver="hetzner", _redraw="driver")
    assert (page.context["form"].driver.name, page.context["form"]["name"].value()) == ("hetzner", "mine")
    assert "typed-" not in page.text
    assert "typed-key" in submit(world.root, url, **typed, tenant="other", _redraw="tenant").text


def test_a_form_that_was_open_during_another_edit_loses_nothing(world):
    opened = inputs(world.admin, "/users/mel/edit/")
    world.root.patch("users/mel/", displayName="Mel")
    assert "has changed since you read it" in world.admin.pages.post("/users/mel/edit/", opened).text
    assert world.root.get("users/mel/")["spec"]["displayName"] == "Mel"
