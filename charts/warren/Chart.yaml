apiVersion: v2
name: warren
description: A Kubernetes operator for RabbitMQ queues, routing and the workers that consume them
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.30.0-0"
keywords: [rabbitmq, operator, autoscaling]
