"""moto's EC2 server on loopback, with an account of its own.

In front of it stand the documented rules that moto lacks: keys are checked, a client token makes one instance, a group
in use cannot be deleted, and a new instance may be listed late. Never connect to the addresses that moto gives out.
"""

import io
import os
import secrets
import threading
from datetime import datetime
from functools import cache
from urllib.parse import parse_qsl, urlencode
from xml.sax.saxutils import escape

from werkzeug import Request, Response

from .loopback import LoopbackService

REGION = "us-east-1"
CANONICAL, DEBIAN, STRANGER = "099720109477", "136693071363", "111111111111"
NOBLE = "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{}-server-{}"
OLD_UBUNTU, UBUNTU, ARM_UBUNTU, LOOKALIKE, DEBIAN_13 = (f"ami-{number:017x}" for number in range(1, 6))
IMAGES = {
    OLD_UBUNTU: (CANONICAL, NOBLE.format("amd64", "20250101"), "x86_64", 2025),
    UBUNTU: (CANONICAL, NOBLE.format("amd64", "20260101"), "x86_64", 2026),
    ARM_UBUNTU: (CANONICAL, NOBLE.format("arm64", "20260101"), "arm64", 2026),
    LOOKALIKE: (STRANGER, NOBLE.format("amd64", "20270101"), "x86_64", 2027),
    DEBIAN_13: (DEBIAN, "debian-13-amd64-20260101-2000", "x86_64", 2026),
}
NO_INSTANCES = "<DescribeInstancesResponse><reservationSet/></DescribeInstancesResponse>"


@cache
def _moto():
    os.environ["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
    from moto.moto_server.werkzeug_app import create_backend_app

    return create_backend_app("ec2")


def _error(status, code, message):
    error = f"<Error><Code>{code}</Code><Message>{escape(message)}</Message></Error>"
    return Response(f"<Response><Errors>{error}</Errors><RequestID>1</RequestID></Response>", status)


class Ec2(LoopbackService):
    def __init__(self):
        self._app = _moto()
        from moto.ec2.models import ec2_backends
        from moto.ec2.models.amis import Ami

        self.account, self.access_key = f"{secrets.randbelow(10**12):012}", f"AKIA{secrets.token_hex(8).upper()}"
        self.secret_key = secrets.token_urlsafe(30)
        #: moto's own objects, through which a test acts behind the console's back.
        self.backend = ec2_backends[self.account][REGION]
        for number, (owner, name, architecture, year) in IMAGES.items():
            facts = {"name": name, "owner_id": owner, "architecture": architecture, "public": True}
            self.backend.amis[number] = Ami(self.backend, number, creation_date=datetime(year, 1, 1), **facts)
        #: The parameters of each request.
        self.requests = []
        self.page_size = 100
        #: This many of the next DescribeInstances calls return nothing.
        self.late_lists = 0
        #: By action: a function that runs once, just before it is served.
        self.before = {}
        self._faults, self._launches, self._lock = [], {}, threading.Lock()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def credential(self):
        return {"accessKey": self.access_key, "secretKey": self.secret_key, "endpoint": self.url}

    @property
    def calls(self):
        return [each["Action"] for each in self.requests]

    @property
    def instances(self):
        return [each for each in self.backend.all_instances() if each.state != "terminated"]

    @property
    def groups(self):
        return [each for each in self.backend.describe_security_groups() if each.name != "default"]

    def holdings(self):
        return [
            *(f"instance {each.get_filter_value('tag:Name')}" for each in self.instances),
            *(f"group {each.name}" for each in self.groups),
            *(f"address {each.public_ip}" for each in self.backend.addresses),
            *(f"volume {each.id}" for each in self.backend.volumes.values()),
        ]

    def add_instance(self, name, tags=None):
        """One that Moorage did not make."""
        settings = {"instance_type": "t3.micro", "is_instance_type_default": False, "region_name": REGION}
        tags = {"instance": {"Name": name, **(tags or {})}}
        return self.backend.run_instances(UBUNTU, 1, None, [], tags=tags, **settings).instances[0]

    def discard(self, instance):
        self.backend.terminate_instances([instance.id])

    def fail(self, action, status, code, message="refused", *, times=1, headers=None, after_acting=False):
        """Answer the next calls that start like `action` with an error; with `after_acting`, having done the work."""
        refusal = _error(status, code, message)
        refusal.headers.update(headers or {})
        self._faults += [(action, refusal, after_acting)] * times

    def __call__(self, environ, start_response):
        request = Request(environ)
        asked = dict(parse_qsl(request.get_data(as_text=True), keep_blank_values=True))
        with self._lock:
            self.requests.append(asked)
            self.before.pop(asked["Action"], lambda: None)()
            if fault := next((each for each in self._faults if asked["Action"].startswith(each[0])), None):
                self._faults.remove(fault)
                _, response, after_acting = fault
                if after_acting:
                    self._serve(request, asked)
            else:
                response = self._serve(request, asked)
        return response(environ, start_response)

    def _serve(self, request, asked):
        if f"Credential={self.access_key}/" not in request.headers.get("Authorization", ""):
            return _error(401, "AuthFailure", "AWS was not able to validate the provided access credentials")
        match asked["Action"]:
            case "DescribeInstances" if self.late_lists:
                self.late_lists -= 1
                return Response(NO_INSTANCES)
            case "DescribeInstances":
                return self._forward(request, {**asked, "MaxResults": self.page_size})
            case "DeleteSecurityGroup" if self._is_in_use(asked["GroupId"]):
                return _error(400, "DependencyViolation", f"resource {asked['GroupId']} has a dependent object")
            case "RunInstances" if asked["ClientToken"] in self._launches:
                first, answer = self._launches[asked["ClientToken"]]
                return answer if asked == first else _error(400, "IdempotentParameterMismatch", "Arguments differ")
        answer = self._forward(request, asked)
        if asked["Action"] == "RunInstances" and answer.status_code == 200:
            self._launches[asked["ClientToken"]] = asked, answer
            # As at EC2, an instance is in the groups of its first interface.
            self.instances[-1].security_groups = list(self.instances[-1].nics[0].group_set)
        if asked["Action"] == "AssociateAddress":
            # And one with an Elastic IP gets no other address when it starts.
            self.backend.get_instance(asked["InstanceId"]).nics[0].public_ip_auto_assign = False
        return answer

    def _is_in_use(self, group):
        return any(each.id == group for instance in self.instances for each in instance.dynamic_group_list)

    def _forward(self, request, asked):
        body = urlencode(asked).encode()
        changes = {"wsgi.input": io.BytesIO(body), "CONTENT_LENGTH": str(len(body))}
        return Response.from_app(self._app, request.environ | changes | {"HTTP_X_MOTO_ACCOUNT_ID": self.account}, True)
