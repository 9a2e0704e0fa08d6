from console.core.kinds import Kind, Panel, register
from tenancy.api.projects import ProjectViewSet
from tenancy.forms.projects import ProjectForm
from tenancy.models import Project
from tenancy.pages import actions, editing, kubeconfigs, projects

register(
    Kind(
        Project,
        ProjectViewSet,
        form=lambda project: ProjectForm,
        icon="hierarchy-2",
        about="A project gives a team a share of one or more clusters, which the team divides up by itself.",
        columns=(),
        menu=("Teams", 15),
        list_page=projects.TreePage,
        create_page=editing.CreateProject,
        pages={
            "edit": editing.EditWithQuota,
            "people": projects.PeopleTab,
            "role": actions.SetRole,
            "removebelow": actions.RemoveBelow,
            "keepbelow": actions.KeepBelow,
            "revokekubectltoken": kubeconfigs.RevokeKubectlToken,
            **actions.LOCK_PAGES,
            **actions.RENEWAL_PAGES,
        },
        tabs=(("people", "People"),),
        actions="tenancy/lock.html",
        panels=[
            Panel("tenancy/project/notices.html", projects.overview, place="top"),
            Panel("tenancy/project/main.html"),
            Panel("tenancy/project/details.html", place="side"),
        ],
    )
)
