# For cameras that the cluster can reach. One replica: a second would publish the same cameras again.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: actionstream-camera
spec:
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: actionstream-camera }
  template:
    metadata:
      labels: { app: actionstream-camera }
    spec:
      containers:
        - name: actionstream
          image: actionstream
          args: [camera, /etc/actionstream/site.toml]
          volumeMounts:
            - { name: site, mountPath: /etc/actionstream }
          resources:
            requests: { cpu: 500m, memory: 256Mi }
            limits: { memory: 2Gi }
      volumes:
        - { name: site, configMap: { name: actionstream-site } }
