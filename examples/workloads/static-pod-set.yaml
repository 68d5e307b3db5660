apiVersion: rockpool.dev/v1
kind: StaticPodSet
metadata:
  name: gateway
spec:
  nodeSelector:
    matchLabels: { example.com/role: gateway }
  upgrade: auto # or: approve
  maxUnavailable: 2
  template:
    spec:
      hostNetwork: true
      containers:
        - name: gateway
          image: registry.example.com/gateway:1.7.2
          readinessProbe:
            httpGet: { port: 9000, path: /healthz }
