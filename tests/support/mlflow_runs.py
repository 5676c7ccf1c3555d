"""Reading a sweep's runs back from MLflow."""


def children(client, parent):
    experiment = client.get_run(parent).info.experiment_id
    return client.search_runs([experiment], f"tags.`mlflow.parentRunId` = '{parent}'")


def history(client, run_id, key):
    return [(each.step, each.value) for each in client.get_metric_history(run_id, key)]


def contents(client, parent):
    """Everything that the children hold, by name."""
    return {
        child.info.run_name: (
            child.info.status,
            child.data.params,
            child.data.metrics,
            child.data.tags["qsweep.setting"],
            {key: history(client, child.info.run_id, key) for key in ("curve/greedy", "curve/online_low")},
        )
        for child in children(client, parent)
    }
