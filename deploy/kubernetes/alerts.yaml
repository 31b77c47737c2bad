# One replica: a second would send every alert again.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: actionstream-alerts
spec:
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: actionstream-alerts }
  template:
    metadata:
      labels: { app: actionstream-alerts }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9470" }
    spec:
      containers:
        - name: actionstream
          image: actionstream
          args: [alerts, /etc/actionstream/rules.toml, --state, /data/alerts.db]
          ports: [{ name: metrics, containerPort: 9470 }]
          livenessProbe:
            httpGet: { path: /metrics, port: metrics }
            initialDelaySeconds: 60
            timeoutSeconds: 5
          volumeMounts:
            - { name: rules, mountPath: /etc/actionstream }
            - { name: data, mountPath: /data }
          resources:
            requests: { cpu: 50m, memory: 128Mi }
            limits: { memory: 512Mi }
      volumes:
        - { name: rules, configMap: { name: actionstream-rules } }
        - { name: data, persistentVolumeClaim: { claimName: actionstream-alerts } }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: actionstream-alerts
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 1Gi } }
