apiVersion: v1
items:
- apiVersion: management.cattle.io/v3
  kind: Cluster
  metadata:
    annotations:
      field.cattle.io/creatorId: user-h4w8n
      lifecycle.cattle.io/create.cluster-agent-controller-cleanup: "true"
      provisioning.cattle.io/administrated: "true"
    creationTimestamp: "2026-02-03T09:14:52Z"
    finalizers:
    - wrangler.cattle.io/mgmt-cluster-remove
    generation: 412
    labels:
      provider.cattle.io: rke2
    name: c-m-7k2xq9vb
    resourceVersion: "8841207"
    uid: 5f0c1f0e-6c1d-4b55-9b1a-0d2f6f1b7a01
  spec:
    agentImageOverride: ""
    clusterSecrets: {}
    description: ""
    desiredAgentImage: rancher/rancher-agent:v2.13.1
    displayName: prod
    dockerRootDir: /var/lib/docker
    enableNetworkPolicy: null
    fleetWorkspaceName: fleet-default
    importedConfig:
      kubeConfig: ""
    internal: false
    localClusterAuthEndpoint:
      enabled: false
    windowsPreferedCluster: false
  status:
    apiEndpoint: https://192.0.2.10:6443
    conditions:
    - {status: "True", type: Ready}
    driver: imported
- apiVersion: management.cattle.io/v3
  kind: Cluster
  metadata: {name: local, uid: 5f0c1f0e-6c1d-4b55-9b1a-0d2f6f1b7a02}
  spec: {displayName: local, internal: true}
- apiVersion: provisioning.cattle.io/v1
  kind: Cluster
  metadata:
    name: prod
    namespace: fleet-default
    uid: 5f0c1f0e-6c1d-4b55-9b1a-0d2f6f1b7a03
  spec:
    kubernetesVersion: v1.33.5+rke2r1
    localClusterAuthEndpoint: {}
    rkeConfig:
      machineGlobalConfig: {cni: calico}
  status: {clusterName: c-m-7k2xq9vb, observedGeneration: 3, ready: true}
- apiVersion: management.cattle.io/v3
  description: ""
  displayName: Default Admin
  kind: User
  metadata:
    generateName: user-
    labels: {authz.management.cattle.io/bootstrapping: admin-user}
    name: user-h4w8n
  principalIds:
  - local://user-h4w8n
  status: {conditions: null}
  username: rancher-admin
- apiVersion: management.cattle.io/v3
  description: ""
  displayName: Inès Faure
  enabled: true
  kind: User
  metadata:
    annotations:
      lifecycle.cattle.io/create.mgmt-auth-users-controller: "true"
    finalizers:
    - controller.cattle.io/mgmt-auth-users-controller
    labels: {cattle.io/creator: norman, cost-centre: "4100"}
    managedFields:
    - apiVersion: management.cattle.io/v3
      fieldsType: FieldsV1
      fieldsV1:
        f:displayName: {}
        f:metadata:
          f:finalizers: {.: {}}
      manager: rancher
      operation: Update
    name: u-5tq2m
  mustChangePassword: true
  password: $2a$10$made.up.and.no.hash.of.anything.at.all.0123456789abcde
  principalIds:
  - local://u-5tq2m
  username: Ines
- apiVersion: management.cattle.io/v3
  displayName: Otto Berg
  enabled: false
  kind: User
  metadata: {name: u-9zr4c}
  principalIds:
  - local://u-9zr4c
  username: otto
- apiVersion: management.cattle.io/v3
  displayName: Priya Nair
  kind: User
  metadata: {name: u-kx3jd6wq2a}
  principalIds:
  - keycloakoidc_user://0b9d6c52-31f7-4e0a-8c55-7a41e2d90f13
  - local://u-kx3jd6wq2a
- apiVersion: management.cattle.io/v3
  displayName: System account for Cluster c-m-7k2xq9vb
  kind: User
  metadata: {name: u-b7fmnz5c4e}
  principalIds:
  - system://c-m-7k2xq9vb
  - local://u-b7fmnz5c4e
- apiVersion: management.cattle.io/v3
  kind: Project
  metadata:
    labels: {authz.management.cattle.io/system-project: "true"}
    name: p-2vn8d
    namespace: c-m-7k2xq9vb
  spec: {clusterName: c-m-7k2xq9vb, displayName: System}
- apiVersion: management.cattle.io/v3
  kind: Project
  metadata:
    labels: {authz.management.cattle.io/default-project: "true"}
    name: p-6hs5k
    namespace: c-m-7k2xq9vb
  spec: {clusterName: c-m-7k2xq9vb, displayName: Default}
- apiVersion: management.cattle.io/v3
  kind: Project
  metadata:
    annotations:
      authz.management.cattle.io/creator-role-bindings: '{"created":["project-owner"],"required":["project-owner"]}'
    generateName: p-
    name: p-x8c4t
    namespace: c-m-7k2xq9vb
  spec:
    clusterName: c-m-7k2xq9vb
    containerDefaultResourceLimit:
      limitsCpu: 500m
      requestsMemory: 64Mi
    description: The storefront
    displayName: Web Shop
    namespaceDefaultResourceQuota:
      limit:
        extended:
          requests.example.org/gpu: "1"
        limitsCpu: 2000m
        requestsMemory: 2048Mi
    resourceQuota:
      limit:
        extended:
          requests.example.org/gpu: "4"
        limitsCpu: 8000m
        requestsMemory: 16384Mi
      usedLimit:
        limitsCpu: "3"
  status:
    backingNamespace: c-m-7k2xq9vb-p-x8c4t
- apiVersion: management.cattle.io/v3
  kind: ProjectRoleTemplateBinding
  metadata: {name: creator-project-owner, namespace: c-m-7k2xq9vb-p-x8c4t}
  projectName: c-m-7k2xq9vb:p-x8c4t
  roleTemplateName: project-owner
  userName: u-5tq2m
  userPrincipalName: local://u-5tq2m
- apiVersion: management.cattle.io/v3
  kind: ProjectRoleTemplateBinding
  metadata: {name: prtb-d2l7w, namespace: c-m-7k2xq9vb-p-x8c4t}
  projectName: c-m-7k2xq9vb:p-x8c4t
  roleTemplateName: read-only
  userPrincipalName: keycloakoidc_user://0b9d6c52-31f7-4e0a-8c55-7a41e2d90f13
- apiVersion: management.cattle.io/v3
  kind: ProjectRoleTemplateBinding
  metadata: {name: prtb-m9g6s, namespace: c-m-7k2xq9vb-p-x8c4t}
  projectName: c-m-7k2xq9vb:p-x8c4t
  roleTemplateName: workloads-manage
  userName: u-9zr4c
- apiVersion: management.cattle.io/v3
  groupPrincipalName: keycloakoidc_group://shop-devs
  kind: ProjectRoleTemplateBinding
  metadata: {name: prtb-q4b5z, namespace: c-m-7k2xq9vb-p-x8c4t}
  projectName: c-m-7k2xq9vb:p-x8c4t
  roleTemplateName: project-member
- apiVersion: management.cattle.io/v3
  clusterName: c-m-7k2xq9vb
  kind: ClusterRoleTemplateBinding
  metadata: {name: u-b7fmnz5c4e-admin, namespace: c-m-7k2xq9vb}
  roleTemplateName: cluster-owner
  userName: u-b7fmnz5c4e
- apiVersion: management.cattle.io/v3
  clusterName: c-m-7k2xq9vb
  kind: ClusterRoleTemplateBinding
  metadata: {name: crtb-w7p2f, namespace: c-m-7k2xq9vb}
  roleTemplateName: cluster-member
  userName: u-5tq2m
- apiVersion: management.cattle.io/v3
  globalRoleName: admin
  kind: GlobalRoleBinding
  metadata: {name: globalrolebinding-8jc6v}
  userName: user-h4w8n
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      field.cattle.io/containerDefaultResourceLimit: '{"limitsCpu":"1"}'
      field.cattle.io/projectId: c-m-7k2xq9vb:p-x8c4t
      field.cattle.io/resourceQuota: '{"limit":{"limitsCpu":"3000m","pods":"5"}}'
    labels:
      field.cattle.io/projectId: p-x8c4t
      pod-security.kubernetes.io/enforce: restricted
    name: storefront
  spec:
    finalizers:
    - kubernetes
  status: {phase: Active}
kind: List
metadata:
  resourceVersion: ""
