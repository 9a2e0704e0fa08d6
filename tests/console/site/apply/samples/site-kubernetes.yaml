apiVersion: moorage.io/site-v1
kind: Kubernetes
name: shop
location: north
tags: {team: web, owner: Ada Lovelace}
properties:
  cluster: {version: v1.33}
  network:
    cni: Flannel
    pidCidr: 10.244.0.0/16
    clusterCidr: 10.96.0.0/16
    controlPlaneCidr: 192.0.2.0/24
    virtualNetwork: floor
    loadBalancerVip: 192.0.2.200
    loadBalancerMac: "02:00:00:00:00:01"
  storage: {csi: local-storage}
  compute:
    cri: containerd://1.6
    ssh:
      publicKey: {keyData: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIET0SmsEVG+LQ65I/yOEr/zKaw/AXUPFugOMPjR80Nul ops@desk}
    nodePools:
      - {nodeType: ControlPlane, replicas: 3, vmSize: small}
      - {nodeType: LinuxWorker, replicas: 4, vmSize: large, imageReference: debian-12}
      - {nodeType: LoadBalancer, replicas: 2}
  containerregistry: {name: registry.example.org, username: puller, password: "hush ${hush}"}
  managementstrategy: Distinct
  deploymentManifest: YXBpVmVyc2lvbjogdjEKa2luZDogQ29uZmlnTWFwCm1ldGFkYXRhOiB7bmFtZTogZ3JlZXRpbmd9Cg==
  kubeconfig: c2VjcmV0
  statuses: {ProvisionState: "currentState:CREATED previousState:CREATING"}
