# Every worker: each reports only the lanes that it runs.
- targets: ["oddwatch:8470"]
