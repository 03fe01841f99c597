apiVersion: example.com/v1
kind: Website
metadata:
  name: hello
  namespace: default
spec:
  image: nginx:1.27
  replicas: 2
