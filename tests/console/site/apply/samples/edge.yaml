apiVersion: fabedge.io/v1alpha1
kind: Community
metadata: {name: coast}
spec:
  members: [harbour.connector]
---
apiVersion: fabedge.io/v1alpha1
kind: Cluster
metadata:
  name: harbour
  finalizers: [fabedge.io/cluster]
spec:
  cidrs: [10.233.64.0/18]
  endPoints:
    - name: harbour.connector
      type: Connector
      port: 4500
      publicAddresses: [harbour.invalid]
      subnets: [10.233.64.0/18]
      nodeSubnets: [192.0.2.10]
