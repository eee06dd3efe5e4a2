apiVersion: v2
name: minion-manager
description: Keeps Auto Scaling groups on spot while it is cheap and available, and on on-demand while it is not
type: application
version: 0.2.0
appVersion: 0.2.0
keywords: [aws, spot, autoscaling]
