"""A stand-in for Azure's resource manager and token service, under the real azure-mgmt-containerservice.

As in AKS, a resource shows what was asked for at once, and keeps showing it if the operation fails. `actual` is what
the pools really have.
"""

import copy
import secrets

from azure.mgmt.containerservice import models

from clusters.kube import kubeconfig

from .hosted import HostedCloud, Refusal, is_one_step, parts, release

SUBSCRIPTION, CLIENT = "3f2a1c9e-0b7d-4e55-9a10-6c8d2e4f7b31", "7c1d5e20-44aa-4b0c-8d3e-91f0a6b2c7d8"
SERVICE = "microsoft.containerservice"
FIXED_IN_POOL = ("vmSize", "osDiskSizeGB", "vnetSubnetID")


def version_of(asked):
    if not (found := release(asked)):
        raise Refusal(400, "K8sVersionNotSupported", f"Version {asked} is not supported in this region.")
    return found


def require_known(body, model):
    """Refuse fields that the SDK's own model does not have."""
    known = {each._rest_name for each in model()._attr_to_rest_field.values()}
    if unknown := set(body) - known:
        raise Refusal(400, "UnmarshalError", f"Unknown fields: {sorted(unknown)}.")


class Aks(HostedCloud):
    title, driver, key, pool = "AKS", "aks", "aksConfig", "system"
    place = {"cloudCredentialName": "key", "subscriptionId": SUBSCRIPTION, "resourceGroup": "shop"}

    def __enter__(self):
        self.secret, self.groups, self.actual = secrets.token_urlsafe(30), {}, {}
        return super().__enter__()

    @property
    def credential(self):
        login = {"tenantId": "shop.example", "clientId": CLIENT, "clientSecret": self.secret}
        return {**login, "endpoint": self.url, "tokenEndpoint": self.url}

    @property
    def properties(self):
        return self.cluster["properties"]

    @property
    def profiles(self):
        return {pool["name"]: pool for pool in self.properties["agentPoolProfiles"]}

    @property
    def version(self):
        return self.properties["currentKubernetesVersion"]

    def spec(self, nodes=2, **config):
        return {self.key: {**self.place, "location": "westeurope", **self.resized(nodes)[self.key], **config}}

    def resized(self, nodes):
        return {self.key: {"nodePools": [{"name": self.pool, "count": nodes}]}}

    def rotate(self):
        self.secret = secrets.token_urlsafe(30)
        self.tokens.clear()

    def add_cluster(self, name, pools=("system",)):
        """Add a cluster that Moorage did not create."""
        pool = {"count": 1, "vmSize": "Standard_B2s", "mode": "System", "nodeLabels": {"by": "hand"}}
        properties = {"dnsPrefix": "theirs", "agentPoolProfiles": [{"name": each, **pool} for each in pools]}
        self.groups["shop"] = "westeurope"
        self._create(name, {"location": "westeurope", "identity": {"type": "SystemAssigned"}, "properties": properties})
        self.finish()
        self.started.clear()

    def remove_tags(self):
        del self.cluster["tags"]

    def pools(self):
        return self.actual if self.cluster else {}

    def sign_in(self, request):
        form = request.form
        assert request.path == "/shop.example/oauth2/v2.0/token"
        assert (form["grant_type"], form["scope"]) == ("client_credentials", f"{self.url}/.default")
        if (form["client_id"], form["client_secret"]) != (CLIENT, self.secret):
            words = f"AADSTS7000215: Invalid client secret provided: {form['client_secret']}"
            return 401, {"error": "invalid_client", "error_description": words}, {}
        return 200, self.grant(), {}

    def error_body(self, refusal):
        """AKS's own errors come bare, and the resource manager's wrapped."""
        error = {"code": refusal.code, "message": refusal.message, "details": None}
        return error if refusal.status in (400, 409) else {"error": error}

    def unauthenticated(self):
        return Refusal(401, "ExpiredAuthenticationToken", "The access token has expired.")

    def conflict(self):
        return Refusal(409, "OperationNotAllowed", "Operation is not allowed because there's an in progress operation.")

    def serve(self, request):
        if "api-version" not in request.args:
            raise Refusal(400, "MissingApiVersionParameter", "The api-version query parameter is required.")
        _, _, subscription, *path = request.path.lower().split("/")
        if subscription != SUBSCRIPTION:
            raise Refusal(404, "SubscriptionNotFound", f"The subscription '{subscription}' could not be found.")
        match request.method, path:
            case "GET", ["providers", _, "locations", _, "operations", name] if name in self.operations:
                return 200, self._progress(self.operations[name]), {}
            case "PUT", ["resourcegroups", group]:
                self.groups[group] = request.json["location"]
                return 201, {"name": group}, {}
            case _, ["resourcegroups", group, *_] if group not in self.groups:
                raise Refusal(404, "ResourceGroupNotFound", f"Resource group '{group}' could not be found.")
            case "PUT", ["resourcegroups", _, "providers", _, "managedclusters", name] if not self.cluster:
                return self._accepted(201, self._create(name, request.json))
            case _, [_, _, "providers", _, "managedclusters", name, *below] if name == (self.cluster or {}).get("name"):
                return self._below(request, below)
        raise Refusal(404, "ResourceNotFound", "The resource was not found.")

    def _below(self, request, path):
        match request.method, path:
            case "GET", []:
                return 200, self.cluster, {}
            case "GET", ["agentpools", name] if name in self.profiles:
                properties = {key: value for key, value in self.profiles[name].items() if key != "name"}
                return 200, {"name": name, "properties": properties}, {}
            case "POST", ["listclusteradmincredential"]:
                if self.properties.get("disableLocalAccounts"):
                    raise Refusal(400, "BadRequest", "Getting static credential is not allowed: no local accounts.")
                text = self.api_server.kubeconfig(self.api_server.client_certificate())
                return 200, {"kubeconfigs": [{"name": "clusterAdmin", "value": kubeconfig.encode(text)}]}, {}
        self._require_changeable(request, self.profiles.get(path[1]) if path else self.cluster)
        match request.method, path:
            case "DELETE", []:
                gone = self._begin("delete", self.properties, "Deleting", lambda: setattr(self, "cluster", None))
                return self._accepted(202, gone)
            case "PUT", []:
                return self._accepted(200, self._put_cluster(request.json))
            case "PUT", ["agentpools", name]:
                return self._accepted(200, self._put_pool(name, request.json["properties"]))
            case "DELETE", ["agentpools", name] if name in self.profiles:
                return self._accepted(202, self._remove_pool(name))
        raise Refusal(404, "NotFound", "Could not find the agent pool.")

    def _require_changeable(self, request, subject):
        tag = (subject or {}).get("eTag")
        if (tag and request.headers.get("If-None-Match") == "*") or request.headers.get("If-Match", tag) not in (
            tag,
            f'"{tag}"',
        ):
            raise Refusal(412, "PreconditionFailed", "The resource has changed.")
        self.require_idle()
        if self.properties["powerState"]["code"] == "Stopped" and request.method == "PUT":
            raise Refusal(409, "OperationNotAllowed", "The managed cluster is not in the Running power state.")

    def _create(self, name, body):
        properties = body["properties"]
        require_known(body, models.ManagedCluster)
        require_known(properties, models.ManagedClusterProperties)
        require_known(properties.get("networkProfile", {}), models.ContainerServiceNetworkProfile)
        if not (body.get("location") and body.get("identity") and properties.get("dnsPrefix")):
            raise Refusal(400, "InvalidParameter", "A location, an identity and a DNS prefix are required.")
        version = version_of(properties.setdefault("kubernetesVersion", version_of("")))
        pools = properties["agentPoolProfiles"]
        self._require_system_pool(pools)
        for pool in pools:
            self._check_pool(pool, version)
        properties |= {"currentKubernetesVersion": version, "powerState": {"code": "Running"}}
        self.cluster, self.actual = {"name": name, **body}, {}
        return self._begin("create", properties, "Creating", lambda: [self._settle(each) for each in pools])

    def _put_cluster(self, body):
        asked, version = body["properties"], version_of(body["properties"]["kubernetesVersion"])
        if not is_one_step(self.version, version):
            raise Refusal(400, "OperationNotAllowed", f"Upgrade from {self.version} to {version} is not allowed.")
        for key in ("dnsPrefix", "networkProfile"):
            if asked.get(key) != self.properties.get(key):
                raise Refusal(400, "PropertyChangeNotAllowed", f"Changing property '{key}' is not allowed.")
        versions = {pool["name"]: pool.get("orchestratorVersion") for pool in asked["agentPoolProfiles"]}
        if versions != {name: pool["orchestratorVersion"] for name, pool in self.profiles.items()}:
            raise Refusal(400, "NotAllAgentPoolOrchestratorVersionSpecifiedAndUnchanged", "Use per pool operations.")
        self.cluster["tags"], self.properties["kubernetesVersion"] = body.get("tags"), asked["kubernetesVersion"]
        title = "upgrade control plane" if version != self.version else "update"
        return self._begin(
            title, self.properties, "Upgrading", lambda: self.properties.update(currentKubernetesVersion=version)
        )

    def _put_pool(self, name, asked):
        old, pool = self.profiles.get(name), {"name": name, **copy.deepcopy(asked)}
        self._check_pool(pool, self.version)
        if changed := next((key for key in FIXED_IN_POOL if old and old.get(key) != pool.get(key)), None):
            raise Refusal(400, "PropertyChangeNotAllowed", f"Changing property '{changed}' is not allowed.")
        pools = list({**self.profiles, name: pool}.values())
        self._require_system_pool(pools)
        count, running, _ = self.actual.get(name, (None, None, None))
        self.properties["agentPoolProfiles"], pool["currentOrchestratorVersion"] = pools, running
        verb = "upgrade" if running != release(pool["orchestratorVersion"]) else "update"
        verb = "add" if not old else "resize" if count != pool["count"] else verb
        return self._begin(f"{verb} {name}", pool, "Updating", lambda: self._settle(pool))

    def _remove_pool(self, name):
        others = [pool for pool in self.profiles.values() if pool["name"] != name]
        self._require_system_pool(others)

        def remove():
            self.properties["agentPoolProfiles"] = others
            self.actual.pop(name, None)

        return self._begin(f"remove {name}", self.profiles[name], "Deleting", remove)

    def _check_pool(self, pool, control_plane):
        require_known(pool, models.ManagedClusterAgentPoolProfile)
        if parts(version_of(pool.setdefault("orchestratorVersion", control_plane))) > parts(control_plane):
            raise Refusal(400, "NodePoolMcVersionIncompatible", "A pool cannot be newer than the control plane.")
        if bool(pool.get("enableAutoScaling")) != ("maxCount" in pool):
            raise Refusal(400, "InvalidParameter", "minCount and maxCount go with enableAutoScaling.")
        if pool.get("enableAutoScaling") and not pool["minCount"] <= pool["count"] <= pool["maxCount"]:
            raise Refusal(400, "InvalidParameter", "The count must lie between minCount and maxCount.")
        pool.setdefault("osDiskSizeGB", 128)
        pool["provisioningState"] = "Succeeded"

    def _require_system_pool(self, pools):
        if not any(pool["mode"] == "System" and pool["count"] for pool in pools):
            raise Refusal(400, "MustDefineAtLeastOneSystemPool", "There has to be at least one system agent pool.")

    def _settle(self, pool):
        pool["currentOrchestratorVersion"] = version = release(pool["orchestratorVersion"])
        pool["eTag"] = secrets.token_hex(4)
        self.actual[pool["name"]] = (pool["count"], version, pool.get("nodeLabels", {}))

    def _begin(self, title, subject, state, change):
        subject["provisioningState"], self.cluster["eTag"] = state, secrets.token_hex(4)

        def complete(error=""):
            subject["provisioningState"] = "Failed" if error else "Succeeded"
            if not error:
                change()

        return self.begin(title, complete, complete)

    def _accepted(self, status, operation):
        url = f"{self.url}/subscriptions/{SUBSCRIPTION}/providers/{SERVICE}/locations/westeurope/operations"
        url += f"/{operation.id}?api-version=2016-03-30"
        return status, None if status == 202 else self.cluster, {"Azure-AsyncOperation": url, "Location": url}

    def _progress(self, operation):
        if operation.is_done and operation.error:
            return {"status": "Failed", "error": {"code": "VMExtensionProvisioningError", "message": operation.error}}
        return {"status": "Succeeded" if operation.is_done else "InProgress"}
