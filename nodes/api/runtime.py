from console.core.api.serializers import Flag, Part, ReconciledStatus, Text, TextList


class DockerInfo(Part):
    """The container runtime, as observed. An imported node has only what its kubelet reports."""

    id = Text()
    driver = Text(help_text="The snapshotter.")
    debug = Flag()
    loggingDriver = Text()
    cgroupDriver = Text()
    kernelVersion = Text()
    operatingSystem = Text()
    osType = Text()
    architecture = Text()
    indexServerAddress = Text(help_text="Where images of Docker Hub are looked for first.")
    dockerRootDir = Text()
    httpProxy = Text()
    httpsProxy = Text()
    noProxy = Text()
    name = Text()
    labels = TextList()
    experimentalBuild = Flag(help_text="Whether the version is a pre-release.")
    serverVersion = Text()
    ignoredSettings = TextList(help_text="The keys of engineOpt that this containerd does not act on.")


class RuntimeStatus(ReconciledStatus):
    dockerInfo = DockerInfo(source="docker_info", allow_null=True)
