# docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build
services:
  oddwatch:
    build:
      args:
        TORCH_BACKEND: ""
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
