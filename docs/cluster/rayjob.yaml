# Not run by the project's tests. It needs the KubeRay operator, the image from the Dockerfile beside this file,
# and a volume claim named qsweep-results. A failed job is tried again, and carries on from the folder on that volume.
# A finished RayJob is never run again: to widen the sweep, delete the RayJob and apply it anew.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: qsweep
spec:
  entrypoint: qsweep run frozenlake --device cuda --out /results/frozenlake --tracking-uri sqlite:////results/mlflow.db
  shutdownAfterJobFinishes: true
  backoffLimit: 2
  rayClusterSpec:
    rayVersion: "2.61.0"  # as in the Dockerfile. KubeRay makes a token only where this is given
    authOptions: {mode: token}
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          containers:
            - name: head
              image: qsweep:0.2.0
              imagePullPolicy: IfNotPresent
              resources: {limits: {cpu: "2", memory: 8Gi}}
              volumeMounts: [{name: results, mountPath: /results}]
          volumes: [{name: results, persistentVolumeClaim: {claimName: qsweep-results}}]
    workerGroupSpecs:
      - groupName: gpu
        replicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: qsweep:0.2.0
                imagePullPolicy: IfNotPresent
                resources: {limits: {cpu: "2", memory: 8Gi, nvidia.com/gpu: 1}}
