"""The state of the Hetzner stand-in's one project, and the documented rules that it enforces."""

import itertools
import re
from ipaddress import IPv4Network

import asyncssh

from .hetzner_catalogue import IMAGES, LOCATIONS, SERVER_TYPES, WITHDRAWN

LABEL = r"[a-zA-Z0-9]([-\w.]{0,61}[a-zA-Z0-9])?"
HOST_NAME = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)*"


class Refusal(Exception):
    def __init__(self, status, code, message, details=None):
        self.status, self.error = status, {"code": code, "message": message, "details": details}


def require(holds, field, message):
    if not holds:
        details = {"fields": [{"name": field, "messages": [message]}]}
        raise Refusal(400, "invalid_input", f"invalid input in field '{field}'", details)


class NoMachines:
    """Servers that are only records. Their addresses are on loopback, so that no test can connect to the outside."""

    def boot(self, server, user_data):
        server["public_net"]["ipv4"]["ip"] = f"127.77.{server['id'] // 250 % 250}.{server['id'] % 250 + 1}"

    def halt(self, server): ...

    def destroy(self, server): ...


class Project:
    def __init__(self, machines):
        self.machines, self._ids = machines, itertools.count(1001)
        self.servers, self.ssh_keys, self.firewalls, self.networks, self.actions = [], [], [], [], []
        self.locations, self.server_types, self.images = LOCATIONS, SERVER_TYPES, IMAGES
        #: By the server's id. The API never shows it again.
        self.user_data = {}
        #: A message with which each new server's action ends in an error, after which the server is gone.
        self.break_servers = None
        self.ignore_shutdown = False
        self._effects = {}

    def one(self, kind, wanted, among=None):
        for each in getattr(self, kind) if among is None else among:
            if str(wanted) in (str(each["id"]), each.get("name")):
                return each
        raise Refusal(404, "not_found", f"{kind[:-1]} not found")

    def advance(self):
        """Time passes: what was running ends."""
        effects, self._effects = self._effects, {}
        for number, (server, effect) in effects.items():
            action = self.one("actions", number)
            server["locked"], problem = False, effect()
            error = problem and {"code": "action_failed", "message": problem}
            action.update(status="error" if problem else "success", progress=100, error=error)

    def create_ssh_keys(self, body):
        fingerprint = asyncssh.import_public_key(body["public_key"]).get_fingerprint("md5").removeprefix("MD5:")
        if any(each["fingerprint"] == fingerprint for each in self.ssh_keys):
            raise Refusal(409, "uniqueness_error", "SSH key with the same fingerprint already exists")
        return {"ssh_key": self._add("ssh_keys", body, public_key=body["public_key"], fingerprint=fingerprint)}

    def create_firewalls(self, body):
        require(len(body["rules"]) <= 50, "rules", "too many rules")
        for rule in body["rules"]:
            require(rule["direction"] == "in" and 0 < len(rule["source_ips"]) <= 100, "rules", "source_ips required")
            require(all(str(IPv4Network(each)) == each for each in rule["source_ips"]), "rules", "not a CIDR")
            require(re.fullmatch(r"\d+(-\d+)?", rule["port"]), "rules", "invalid port")
        rules = [{"destination_ips": [], "description": None} | each for each in body["rules"]]
        return {"firewall": self._add("firewalls", body, rules=rules, applied_to=[]), "actions": []}

    def create_networks(self, body):
        whole = IPv4Network(body["ip_range"])
        require(whole.is_private and whole.prefixlen <= 24, "ip_range", "must be a private range of /24 or more")
        require(all(IPv4Network(each["ip_range"]).subnet_of(whole) for each in body["subnets"]), "subnets", "outside")
        return {"network": self._add("networks", body, ip_range=str(whole), subnets=body["subnets"], servers=[])}

    def create_servers(self, body):
        require("datacenter" not in body, "datacenter", "was removed; use location")
        require(re.fullmatch(HOST_NAME, body["name"]), "name", "must be a valid hostname")
        require(len(body.get("user_data", "").encode()) <= 32 * 1024, "user_data", "is longer than 32 KiB")
        location, size = self.one("locations", body["location"]), self.one("server_types", body["server_type"])
        offer = next((each for each in size["locations"] if each["id"] == location["id"]), None)
        require(offer and offer["deprecation"] != WITHDRAWN, "server_type", "unsupported location for server type")
        if not offer["available"]:
            raise Refusal(412, "resource_unavailable", "error during placement")
        image = self.one("images", body["image"], [i for i in IMAGES if i["architecture"] == size["architecture"]])
        keys, firewalls, networks = (
            [self.one(kind, each["firewall"] if kind == "firewalls" else each) for each in body.get(kind, [])]
            for kind in ("ssh_keys", "firewalls", "networks")
        )
        for network in networks:
            if all(each["network_zone"] != location["network_zone"] for each in network["subnets"]):
                raise Refusal(422, "no_subnet_available", "no subnet or IP available for the server")
        applied = [{"id": each["id"], "status": "applied"} for each in firewalls]
        public = {"ipv4": {"id": 1, "ip": "", "blocked": False, "dns_ptr": ""}, "ipv6": None, "floating_ips": []}
        facts = {"status": "initializing", "location": location, "server_type": size, "image": image}
        server = self._add("servers", body, **facts, public_net={**public, "firewalls": applied}, private_net=[])
        self.user_data[server["id"]] = body.get("user_data", "")
        for firewall in firewalls:
            firewall["applied_to"].append({"type": "server", "server": {"id": server["id"]}})

        def made(problem=self.break_servers):
            if problem:
                return self.discard(server) or problem
            server["status"] = "off"
            for network in networks:
                self._attach(server, network)
            if body.get("start_after_create", True):
                self._boot(server)

        action = self._begin("create_server", server, made)
        return {"server": server, "action": action, "next_actions": [], "root_password": None if keys else "emailed"}

    def act(self, server, command, body):
        effects = {
            "poweron": lambda: self._boot(server),
            "poweroff": lambda: self._halt(server),
            "shutdown": lambda: None if self.ignore_shutdown else self._halt(server),
            "attach_to_network": lambda: self._attach(server, self.one("networks", body["network"])),
            "delete": lambda: self.discard(server),
        }
        if server["locked"]:
            raise Refusal(423, "locked", "server is locked by a running action")
        return {"action": self._begin(command, server, effects[command])}

    def delete(self, kind, item):
        if item["protection"]["delete"]:
            raise Refusal(423, "protected", f"{kind[:-1]} deletion is protected")
        if kind == "servers":
            return self.act(item, "delete", {})
        if item.get("applied_to"):
            raise Refusal(422, "resource_in_use", f"firewall with ID {item['id']} is still in use")
        getattr(self, kind).remove(item)
        for server in self.servers:  # a network goes even from under its servers
            server["private_net"] = [each for each in server["private_net"] if each["network"] != item["id"]]

    def discard(self, server):
        """Also for a test, to remove a server behind the console's back."""
        self.machines.destroy(server)
        self.servers.remove(server)
        for firewall in self.firewalls:
            firewall["applied_to"] = [each for each in firewall["applied_to"] if each["server"]["id"] != server["id"]]
        for network in self.networks:
            network["servers"] = [each for each in network["servers"] if each != server["id"]]

    def _add(self, kind, body, **fields):
        labels = body.get("labels", {})
        for key, value in labels.items():
            is_sound = re.fullmatch(f"({HOST_NAME}/)?{LABEL}", key) and re.fullmatch(f"({LABEL})?", value)
            require(is_sound and not key.startswith("hetzner.cloud/"), "labels", "invalid label")
        if any(each["name"] == body["name"] for each in getattr(self, kind)):
            raise Refusal(409, "uniqueness_error", "name is already used", {"fields": [{"name": "name"}]})
        item = {"id": next(self._ids), "name": body["name"], "labels": labels, "protection": {"delete": False}} | fields
        getattr(self, kind).append(item)
        return item

    def _begin(self, command, server, effect):
        action = {"id": next(self._ids), "command": command, "status": "running", "progress": 0, "error": None}
        self.actions.append(action)
        self._effects[action["id"]], server["locked"] = (server, effect), True
        return action

    def _attach(self, server, network):
        taken = {each["ip"] for other in self.servers for each in other["private_net"]}
        addresses = map(str, itertools.islice(IPv4Network(network["ip_range"]).hosts(), 1, None))
        address = next(each for each in addresses if each not in taken)
        server["private_net"].append({"network": network["id"], "ip": address, "alias_ips": [], "mac_address": ""})
        network["servers"].append(server["id"])

    def _boot(self, server):
        self.machines.boot(server, self.user_data[server["id"]])
        server["status"] = "running"

    def _halt(self, server):
        self.machines.halt(server)
        server["status"] = "off"
