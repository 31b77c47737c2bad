apiVersion: apps/v1
kind: Deployment
metadata:
  name: actionstream-web
spec:
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: actionstream-web }
  template:
    metadata:
      labels: { app: actionstream-web }
    spec:
      containers:
        - name: actionstream
          image: actionstream
          args: [web, --host, 0.0.0.0, --port, "8470", --data, /data/web]
          ports: [{ name: http, containerPort: 8470 }]
          readinessProbe:
            httpGet: { path: /static/sign-in.html, port: http }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /static/sign-in.html, port: http }
            initialDelaySeconds: 60
            timeoutSeconds: 5
          volumeMounts:
            - { name: data, mountPath: /data }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { memory: 4Gi } # it trains models too
      volumes:
        - { name: data, persistentVolumeClaim: { claimName: actionstream-web } }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: actionstream-web
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 5Gi } }
---
apiVersion: v1
kind: Service
metadata:
  name: actionstream-web
spec:
  selector: { app: actionstream-web }
  ports: [{ name: http, port: 8470, targetPort: http }]
