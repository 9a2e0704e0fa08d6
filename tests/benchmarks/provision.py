"""Three fresh SSH hosts to three Ready nodes, by Moorage and by kubeadm. Both clocks start once SSH answers."""

import asyncio
import os
import sys

import django

from nodes.drivers.local import privilege
from tests.support.console import CONTROL, Console
from tests.support.waiting import eventually

from .report import check_target, show

DEFAULT_RUNS = 5


def measure(runs):
    """The runs alternate, so that a change in the machine's speed affects both alike."""
    if obstacle := privilege.why_unavailable():
        sys.exit(obstacle)
    with Console(quiet=True) as console:
        os.environ.update(MOORAGE_HOME=str(console.home), DJANGO_SETTINGS_MODULE="console.settings")
        django.setup()
        from . import kubeadm  # it borrows the product's SSH code, which needs Django

        images = kubeadm.build_images(console.folder)
        ours, ten, theirs = [], [], []
        for _ in range(runs):
            ours.append(by_moorage(console.start()))
            ten.append(by_moorage(console, hosts=10)[0])
            console.stop()
            theirs.append(asyncio.run(kubeadm.build_cluster(images)))

    for title, samples in zip(
        ("copy binaries and import images", "init", "two joins, until Ready"), zip(*theirs, strict=True), strict=True
    ):
        show(f"kubeadm: {title}", samples)
    baseline = show("kubeadm: three nodes Ready, with no add-ons", [sum(parts) for parts in theirs])
    nodes_ready = show("Moorage: three nodes Ready, with kube-proxy", [run[0] for run in ours])
    show("Moorage: cluster Ready, with DNS answering", [run[1] for run in ours])
    show("Moorage: the same from the request, with booting the hosts", [run[2] for run in ours])
    check_target(f"Three hosts to Ready, beside kubeadm, over {runs} runs that alternate", nodes_ready / baseline, 0.3)
    check_target("Ten hosts beside three", show("Moorage: ten nodes Ready", ten) / nodes_ready, 2)


def by_moorage(console, hosts=3):
    """Times come from the cluster's log, so that polling for them takes no processor from the build."""
    console.add_cluster("bench", {"web": {"quantity": hosts - 1}, "control": CONTROL})
    with console.database() as database:

        def last(words):
            query = "SELECT max(created_at) FROM core_logline WHERE text LIKE %s"
            return database.execute(query, [f"{words}%"]).fetchone()[0]

        eventually(lambda: last("The cluster is ready"), 400, lambda: console.log_text("bench"))
        eventually(lambda: console.log_text("bench").count("The node is ready") == hosts, 400)
        [requested] = database.execute("SELECT created_at FROM clusters_cluster").fetchone()
        up, nodes_ready, ready = last("The machine is up"), last("The node is ready"), last("The cluster is ready")
    console.delete("clusters/bench/")
    return [span.total_seconds() for span in (nodes_ready - up, ready - up, ready - requested)]
