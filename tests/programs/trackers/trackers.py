"""Start an experiment tracker by its name, offline and without telemetry."""

import os

os.environ.update(
    HOME=os.getcwd(),
    DO_NOT_TRACK="1",
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_ALLOW_FILE_STORE="true",
    COMET_DISABLE_AUTO_LOGGING="1",
    COMET_ERROR_TRACKING_ENABLE="false",
    CLEARML_OFFLINE_MODE="1",
    DVC_NO_ANALYTICS="1",
    AIM_UI_TELEMETRY_ENABLED="0",
)


def wandb():
    import wandb

    run = wandb.init(project="trial")
    return lambda loss: run.log({"loss": loss})


def mlflow():
    import mlflow

    mlflow.set_tracking_uri("mlruns")
    mlflow.start_run(log_system_metrics=True)
    return lambda loss: mlflow.log_metric("loss", loss, synchronous=False)


def tensorboardx():
    import tensorboardX

    writer = tensorboardX.SummaryWriter("runs")
    return lambda loss: writer.add_scalar("loss", loss)


def comet():
    import comet_ml

    experiment = comet_ml.OfflineExperiment(offline_directory=".")
    return lambda loss: experiment.log_metric("loss", loss)


def neptune():
    import neptune

    return neptune.init_run(mode="offline")["loss"].append


def clearml():
    from clearml import Task

    # Its monitor may be forked while a thread runs git, and would then hold that thread's pipe open for ever.
    logger = Task.init("trial", "trial", auto_connect_frameworks={"detect_repository": False}).get_logger()
    return lambda loss: logger.report_scalar("loss", "train", loss, 0)


def aim():
    import aim

    run = aim.Run(repo=".")
    return lambda loss: run.track(loss, name="loss")


def dvclive():
    from dvclive import Live

    live = Live(save_dvc_exp=False, monitor_system=True)
    return lambda loss: (live.log_metric("loss", loss), live.next_step())


def codecarbon():
    from codecarbon import OfflineEmissionsTracker

    OfflineEmissionsTracker(country_iso_code="FRA", log_level="error").start()
    return float


def opentelemetry():
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import ConsoleMetricExporter, PeriodicExportingMetricReader
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

    TracerProvider().add_span_processor(BatchSpanProcessor(ConsoleSpanExporter()))
    meters = MeterProvider([PeriodicExportingMetricReader(ConsoleMetricExporter())])
    return meters.get_meter("trial").create_histogram("loss").record


def sentry():
    import sentry_sdk

    sentry_sdk.init("http://key@127.0.0.1:9/1")
    return lambda loss: (sentry_sdk.capture_message(str(loss)), sentry_sdk.logger.info("a step"))
