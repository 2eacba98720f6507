apiVersion: v2
name: headcount
description: Distinct counts per group and time window on a live stream, on a GPU or CPU
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.25.0-0"
