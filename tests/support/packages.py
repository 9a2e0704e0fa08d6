"""An apt repository on a host's own disk, with real packages that the test makes."""

REPOSITORY = "/srv/repository"


def publish(host, name, version, files, postinst=""):
    """Builds a package on the host, and makes the repository the host's only source. Returns the package's path."""
    tree, package = f"/tmp/{name}-{version}", f"{name}_{version}_all.deb"
    fields = f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: tests\nDescription: a test\n"
    host.write(f"{tree}/DEBIAN/control", fields)
    host.write(f"{tree}/DEBIAN/postinst", f"#!/bin/sh\nset -e\n{postinst}\n")
    for path, text in files.items():
        host.write(f"{tree}{path}", text)
    host.run(
        f"""
        chmod 755 {tree}/DEBIAN {tree}/DEBIAN/postinst
        mkdir -p {REPOSITORY}; cd {REPOSITORY}
        dpkg-deb --build {tree} {package}
        {{ dpkg-deb --field {package}; echo "Filename: ./{package}"; echo "Size: $(stat -c %s {package})"
           echo "SHA256: $(sha256sum {package} | cut -d ' ' -f 1)"; }} > Packages
        rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*
        echo 'deb [trusted=yes] copy:{REPOSITORY} ./' > /etc/apt/sources.list
        """
    )
    return f"{REPOSITORY}/{package}"
