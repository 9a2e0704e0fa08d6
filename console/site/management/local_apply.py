"""What the local `apply` and `diff` share. They print through the remote command line's code, so both read the same."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from console.client import output, secrets
from console.client.applying import Applier
from console.client.commands.writing import parameters_of
from console.client.errors import Failure
from console.client.files import Files
from console.client.session import Kind, Target
from console.client.tables import Object
from console.core import kinds
from console.core.management.users import enabled_user
from console.site.apply.answer import ApplyOptions, answer_of
from console.site.apply.batch import apply
from console.site.apply.documents import Options, new_serializer

OPTIONS = {
    "--set": "the named set that new objects belong to",
    "--tenant": "for a superuser, the tenant of objects that have no spec.tenantID (default: the user's tenant)",
    "--name": "the name for the cluster in a cluster.yml or kubeconfig",
    "--kubernetes-version": "use this version instead of the one in a cluster.yml",
    "--ssh-credential": "the stored SSH key for the hosts of a cluster.yml, or for a site's hosts that have none",
}


class ApplyingCommand(BaseCommand):
    requires_system_checks = []
    #: The exit code for a file that is refused.
    failure_code = 1

    def add_arguments(self, parser: CommandParser) -> None:
        file_help = "a YAML or JSON file, a folder of them, or - for standard input; may be repeated"
        parser.add_argument("-f", "--file", required=True, action="append", help=file_help)
        parser.add_argument("--user", default="admin", help="the user whose rights apply (default: admin)")
        for name, help_text in OPTIONS.items():
            parser.add_argument(name, default="", help=help_text)
        context_help = "the context to import from a kubeconfig (default: its current context)"
        parser.add_argument("--context", "--kubeconfig-context", default="", help=context_help)
        parser.add_argument("--prune", action="store_true", help="delete the set's objects that the files lack")
        parser.add_argument("--adopt", action="store_true", help="the set also takes objects that it did not make")
        allow_help = "let --prune delete this, though it is protected; may be repeated"
        parser.add_argument("--allow-delete", action="append", metavar="KIND[/NAME]", help=allow_help)

    def handle(self, *args: Any, **flags: Any) -> None:
        try:
            self.user = enabled_user(flags["user"])
            self.run(self._applier(flags), flags)
        except Failure as failure:
            code = self.failure_code if failure.code < 3 else failure.code
            raise CommandError(output.safe(str(failure)), returncode=code) from None
        except CommandError as error:
            raise CommandError(str(error), returncode=self.failure_code) from None

    def run(self, applier: Applier, flags: dict[str, Any]) -> None:
        raise NotImplementedError

    def note(self, text: str) -> None:
        self.stderr.write(output.safe(text), style_func=str)

    def read(self, targets: Sequence[Target]) -> dict[Target, Object | None]:
        found = {}
        for target in targets:
            model = kinds.by_plural()[target.kind.plural].model
            obj = model.objects.for_user(self.user).for_display().filter(pk=target.uid).first()
            found[target] = new_serializer(model).to_representation(obj) if obj else None
        return found

    @staticmethod
    def target_of(obj: Object) -> Target:
        plural = next(kind.plural for kind in kinds.by_plural().values() if kind.model.__name__ == obj["kind"])
        metadata = obj["metadata"]
        return Target(Kind(obj["kind"], plural), metadata["name"], metadata.get("namespace", ""), uid=metadata["uid"])

    def _applier(self, flags: dict[str, Any]) -> Applier:
        try:
            files = Files([str(name) for name in flags["file"]])
        except Failure as failure:
            self.note(str(failure))
            raise Failure("Nothing was applied.") from None
        folders = {Path(file.name).parent for file in files.files}
        parameters = parameters_of(flags | {"kubeconfig_context": flags["context"]})
        parameters |= {"tenant": flags["tenant"], "diff": flags.get("diff", True)}

        def read_file(name: str) -> str:
            if len(folders) > 1 and not name.startswith(("/", "~")):
                raise ValueError(f"The files are in several folders, so {name} needs its whole path.")
            return secrets.read_text(secrets.locate(min(folders), name))

        def send(query: dict[str, Any], content: bytes) -> dict[str, Any]:
            options = Options(**ApplyOptions().to_internal_value(query), read_file=read_file)
            result = apply(self.user, content, options)
            answer = answer_of(result, with_diff=options.with_diff)
            if result.report.errors:
                raise Failure(answer["detail"], answer=answer)
            return answer

        return Applier(files, parameters, send, lambda text: self.stdout.write(output.safe(text)), self.note)
