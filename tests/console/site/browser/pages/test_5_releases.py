import re

import pytest

from tests.support import oci
from tests.support.forms import inputs_of

from .helpers import HERE, HTMX, SHOP, audited, read, words

pytestmark = pytest.mark.lab


@pytest.mark.parametrize("driver", ["secret", "configmap"])
def test_anyones_helm_release_is_listed_revealed_and_rolled_back(site, people, tmp_path, driver):
    machine, mel, name = oci.Workstation(tmp_path, None), people["mel"], f"by-{driver}"
    template = (
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Release.Name }} }\ndata: {word: {{ .Values.word }} }"
    )
    for version, word in (("1.0.0", "sesame"), ("2.0.0", "abracadabra")):
        arguments = ("upgrade", "--install", name, machine.package("hello", version, template), f"--set=word={word}")
        oci.output(machine.run("helm", *arguments, "-n", "shop", f"--kubeconfig={site.admin.path}", HELM_DRIVER=driver))
    url = f"{SHOP}releases/shop/{name}/"
    assert f"{name} Deployed 2" in read(mel, f"{SHOP}releases/")
    assert f'This belongs to <a href="{url}">' in mel.get(f"{HERE}configmaps/shop/{name}/").text
    page = mel.get(url)
    assert re.search("word: .hidden.* hello 2.0.0 .* hello 1.0.0", words(page)) and "abracadabra" not in page.text
    assert "word: sesame" in words(mel.post(url, data={"revision": 1}))
    assert any(f"{name}.v1" in message for _, message in audited(site, "SecretRead"))
    assert people["vic"].get(url).status_code == 403

    form = {"latest": inputs_of(page.text)["latest"][0], "revision": 1}
    assert people["vic"].post(f"{url}rollback/", data=form, headers=HTMX).status_code == 409
    answer = mel.post(f"{url}rollback/", data=form, headers=HTMX)
    assert answer.status_code == 200, answer.text
    assert site.admin.get("-n", "shop", "configmap", name)["data"] == {"word": "sesame"}
    assert "has changed since" in mel.post(f"{url}rollback/", data=form, headers=HTMX).text
    assert ("mel", f"helm rollback {name} 1 --namespace shop") in audited(site, "ClusterWritten")
    assert site.console.get("projects/shop/apps/")["items"] == []
