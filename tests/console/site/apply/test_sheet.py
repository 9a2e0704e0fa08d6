import csv
import html
import io
import re
from urllib.parse import urlencode

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from console.site.apply.sheet import table
from nodes.inventory.models import Host, Location

from .helpers import sample

CLEAN = sample("hosts.csv")
HOSTS = [
    ("r1-01", "r1-01.invalid", "north", "r1", "ops", 2222, {"disk": "ssd", "gpu": "a100"}, "Top shelf"),
    ("r1-02", "r1-02.invalid", "north", "r1", "ops", 22, {"disk": "hdd"}, "Bought 2024, Zürich"),
    ("shop-1", "shop-1.invalid", "south", None, "root", 22, {"disk": "ssd"}, "Back room"),
]


def send(person, text, **options):
    return person.api("POST", f"hosts/_import/?{urlencode(options)}", text)


def stored():
    columns = ("name", "fqdn", "location__name", "host_cluster__name", "ssh_user", "ssh_port", "tags", "description")
    return list(Host.objects.values_list(*columns))


def resaved(**dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


def problems(answer, kind="errors"):
    return [(each["line"], each["field"], each["message"]) for each in answer.json()[kind]]


FORMS = {
    "clean": CLEAN,
    "excel": "\ufeff" + resaved(),
    "semicolons": "sep=;\r\n" + resaved(delimiter=";"),
    "pasted": resaved(delimiter="\t"),
    "quoted": resaved(quoting=csv.QUOTE_ALL, lineterminator="\r"),
    "titled": "Our servers,,\n,,\n" + CLEAN + ",,,,,,,,\n\n",
    "padded": CLEAN.replace(",n", " , n").replace("\n", ",,\n").replace("2222", "2222.0"),
    "headed otherwise": CLEAN.replace("name,address,location,host cluster,ssh user", "Host name,IP,Site,Rack,SSH_User"),
    "capitals": CLEAN.replace("r1-0", "R1-0").replace("north", "North"),
}


@pytest.mark.parametrize("text", FORMS.values(), ids=FORMS)
def test_a_sheet_gives_the_same_hosts_however_it_was_saved(world, text):
    answer = send(world.admin, text)
    assert (answer.status_code, problems(answer, "warnings"), stored()) == (200, [], HOSTS)


@pytest.mark.slow
def test_a_second_sheet_changes_only_what_it_states(world, key):
    assert send(world.admin, CLEAN, dryRun="true").status_code == 200 and not Location.objects.exists()
    send(world.admin, CLEAN)
    assert {each["action"] for each in send(world.admin, CLEAN).json()["items"]} == {"unchanged"}
    answer = send(world.admin, "name,ip,tag:disk,Owner\nr1-01,,nvme,Ada\n,192.0.2.7,,\n", location="south", **key)
    assert problems(answer, "warnings") == [
        (1, "Owner", "This column is left out. To keep it as a tag, name it tag:owner.")
    ]
    new, changed, *_ = stored()
    assert new[:3] == ("192-0-2-7", "192.0.2.7", "south")
    assert changed == (*HOSTS[0][:6], {"disk": "nvme", "gpu": "a100"}, "Top shelf")
    assert Host.objects.filter(credential__name="ops").count() == 2


def test_one_fault_stops_all_and_each_is_named_by_row_and_column(world):
    rows = [
        'a,a.invalid,north,22,,"two\nlines"',
        "b,root@b.invalid,north,22,,",
        "a,c.invalid,north,22,,",
        "d,a.invalid,north,22,,",
        "e,e.invalid,,22,,",
        "f,f.invalid,north,2.222,,",
        "g,g.invalid,north,22,disk=ssd gpu=none,",
        "h,h.invalid,north,22,,one, two",
    ]
    answer = send(world.admin, "\n".join(["Name,Address,Location,SSH port,Tags,Notes", *rows]))
    expected = [
        (3, "Address", "Enter an IP address or a host name"),
        (4, "Name", "also in row 2"),
        (5, "Address", "already the address of the host 'a'"),
        (6, "Location", "required"),
        (7, "SSH port", "'2.222' is not a port"),
        (8, "Tags", "between tags"),
        (9, "", "more cells than there are headings"),
    ]
    assert [each[:2] for each in problems(answer)] == [each[:2] for each in expected]
    assert all(wanted[2] in found[2] for wanted, found in zip(expected, problems(answer), strict=True))
    assert not Location.objects.exists()


UNREADABLE = {
    "save it as CSV UTF-8": CLEAN.encode("cp1252"),
    "null character": CLEAN.replace("ü", "u").encode("utf-16-le"),
    "No row holds the headings": CLEAN.partition("\n")[2],
    "no host below them": "name,address\n",
    "quote that does not close": CLEAN.replace('Zürich"', "Zürich"),
    "means the same as 'address'": "address,ip\na.invalid,b.invalid\n",
    "more than 2,000 hosts": "address\n" + "a.invalid\n" * 2001,
    "more than 200 columns": "address" + ",x" * 200,
    "larger than 2 MiB": "a" * (table.MAX_BYTES + 1),
}


@pytest.mark.parametrize(("words", "content"), UNREADABLE.items(), ids=UNREADABLE)
def test_what_cannot_be_read_is_refused_with_its_cause(world, words, content):
    [(_, _, message)] = problems(send(world.admin, content))
    assert words in message


@pytest.mark.slow
def test_the_page_previews_and_then_imports_what_it_showed(world):
    markup = CLEAN.replace("a100", "<b>a100</b>")
    page = world.admin.pages.post("/hosts/_import/", {"file": SimpleUploadedFile("h.csv", markup.encode())}).text
    assert "Apply 6 changes" in page and "<b>a100" not in page and stored() == []
    shown = html.unescape(re.search(r"(?s)<textarea[^>]*>\n?(.*?)</textarea>", page)[1])
    confirm = re.search(r'name="confirm" value="(\w+)"', page)[1]
    assert "Nothing was applied" in world.admin.pages.post("/hosts/_import/", {"text": CLEAN, "confirm": confirm}).text
    assert "Imported" in world.admin.pages.post("/hosts/_import/", {"text": shown, "confirm": confirm}).text
    assert len(stored()) == 3


def test_names_in_any_alphabet_are_transliterated(world):
    text = "name,address,location,rack\nGroß-02,a.invalid,Tromsø,Łódź\n北京,b.invalid,TROMSØ,\n"
    assert send(world.admin, text).status_code == 200
    assert [each[:4] for each in stored()] == [
        ("beijing", "b.invalid", "tromso", None),
        ("gross-02", "a.invalid", "tromso", "lodz"),
    ]
    assert {each["action"] for each in send(world.admin, text).json()["items"]} == {"unchanged"}


def test_different_names_never_become_one(world):
    long = "x " * 40
    rows = ["Groß,a.invalid,Malmö", "Gross,b.invalid,Malmö", "c,c.invalid,Malmø", f"{long}1,d.invalid,z", f"{long}2,,z"]
    refused = problems(send(world.admin, "\n".join(["name,address,location", *rows])))
    assert [each[:2] for each in refused] == [(3, "name"), (4, "location"), (6, "name")]
    assert refused[1][2].startswith("'Malmø' and 'Malmö' would both be named 'malmo'.")

    send(world.admin, "name,address,location\nKöln-1,a.invalid,Malmö")
    later = problems(send(world.admin, "name,address,location\nKøln-1,b.invalid,Malmø"))
    assert sorted(each[1] for each in later if "would both be named" in each[2]) == ["location", "name"]
    assert send(world.admin, "name,address,location\nkoln-1,b.invalid,malmo").status_code == 200


def test_an_inventory_tools_export_is_read(world):
    headings = "Name,Status,Site,Location,Rack,IPv6 Address,Primary IPv4,Internal IP\n"
    answer = send(world.admin, headings + "db-1,Active,Oslo,Room 2,R1,2001:db8::5/64,192.0.2.11/24,198.51.100.4/31\n")
    assert [each[:4] for each in stored()] == [("db-1", "192.0.2.11", "oslo", "r1")]
    assert Host.objects.get().internal_address == "198.51.100.4"
    assert {each[1] for each in problems(answer, "warnings")} == {"Status", "Location", "IPv6 Address"}
    [(_, _, message)] = problems(send(world.admin, "name,address,location\nnet,192.0.2.0/24,oslo"))
    assert "one host's, with no /24" in message


def text_area(page):
    """As a browser sends it."""
    shown = html.unescape(re.search(r"(?s)<textarea[^>]*>\n?(.*?)</textarea>", page)[1])
    return re.sub(r"\r\n?|\n", "\r\n", shown)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["excel", "quoted"])
def test_an_upload_is_applied_whatever_its_line_ends(world, form):
    page = world.admin.pages.post("/hosts/_import/", {"file": SimpleUploadedFile("h.csv", FORMS[form].encode())}).text
    confirm = re.search(r'name="confirm" value="(\w+)"', page)[1]
    world.admin.pages.post("/hosts/_import/", {"text": text_area(page), "confirm": confirm})
    assert stored() == HOSTS


@pytest.mark.parametrize("content", [CLEAN.encode("cp1252"), CLEAN.replace("ü", "u").encode("utf-16-le")])
def test_a_file_that_is_not_utf8_is_not_offered_again_as_a_damaged_copy(world, content):
    first = world.admin.pages.post("/hosts/_import/", {"file": SimpleUploadedFile("h.csv", content)})
    assert (first.status_code, "CSV UTF-8" in first.text, text_area(first.text)) == (400, True, "")
    assert world.admin.pages.post("/hosts/_import/", {"text": text_area(first.text)}).status_code == 400


def test_only_administrators_import_and_only_into_their_own_tenant(world):
    assert send(world.member, CLEAN).status_code == world.member.pages.get("/hosts/_import/").status_code == 403
    assert send(world.stranger, CLEAN, tenant="default").status_code == 400 and stored() == []
