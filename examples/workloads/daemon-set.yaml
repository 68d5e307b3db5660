apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: till
  namespace: default
  annotations:
    rockpool.dev/upgrade: auto # or: approve
spec:
  updateStrategy:
    type: OnDelete # so that Kubernetes leaves the old pods to Rockpool
    rollingUpdate:
      maxUnavailable: 10%
  minReadySeconds: 30
  selector:
    matchLabels: { app: till }
  template:
    metadata:
      labels: { app: till }
    spec:
      containers:
        - name: till
          image: registry.example.com/till:2.4.0
          readinessProbe:
            httpGet: { port: 8080, path: /healthz }
