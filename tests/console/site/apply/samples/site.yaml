apiVersion: moorage.io/site-v1
kind: Cluster
name: rack-1
location: north
properties:
  fqdn: rack-1.invalid
nodes:
  - name: r1-01
  - name: r1-02
    properties: {fqdn: r1-02.invalid}
---
apiVersion: moorage.io/site-v1
kind: Node
id: /locations/north/nodes/r1-01
name: r1-01
location: north
tags: {vmSize: Standard_A4_v2, release: "1.30"}
properties:
  fqdn: r1-01.invalid
  port: 45000
  authorizerPort: 45001
  statuses: {HealthState: "currentState:OK"}
---
apiVersion: moorage.io/site-v1
kind: Group
name: shops
location: north
managedBy: terraform
tags: null
---
apiVersion: moorage.io/site-v1
kind: Location
name: north
properties: {statuses: null}
tags: {region: eu}
