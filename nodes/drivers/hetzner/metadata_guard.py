"""Keeps pods from the user data, which holds the SSH host key. Hetzner's metadata service answers whoever asks."""

RULES_PATH = "/etc/moorage-metadata.nft"
RULES = """table ip moorage_metadata
flush table ip moorage_metadata
table ip moorage_metadata {
    chain forward {
        type filter hook forward priority filter - 1
        ip daddr 169.254.169.254 reject
    }
    chain output {
        type filter hook output priority filter - 1
        ip daddr 169.254.169.254 tcp dport 80 meta skuid != 0 reject
    }
}
"""
#: Tied to the kubelet, so that the rules precede every pod at every boot, and nft is installed by then.
FILES = {
    RULES_PATH: RULES,
    "/etc/systemd/system/kubelet.service.d/metadata.conf": f"[Service]\nExecStartPre=nft -f {RULES_PATH}\n",
}
