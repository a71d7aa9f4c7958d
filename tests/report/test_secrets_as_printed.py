"""Made-up secrets, planted in the forms in which programs print them, reach no report that is for sharing."""

import html
import json
import random
import shlex
import string
from urllib.parse import quote

import pytest
from msgspec.structs import replace

from hangdoc import api
from hangdoc.model.culprit import Excerpt
from hangdoc.model.environment import Environment
from hangdoc.model.snapshot import Event
from hangdoc.report.secrets import redact
from tests.report import incidents
from tests.support.watching import attach, run_python, status

NAMES = [
    "wandb.key",
    "comet_key",
    "AZURE_STORAGE_KEY",
    "api_key",
    "API key",
    "Secret access key",
    "hfToken",
    "password",
]
APART = ["=", ": ", " = ", "      : ", "      ", " ........ ", "\t", " | ", " │ ", "\x1b[0m: \x1b[32m", "': '", " => "]
FORMS = [
    "--comet_key {}",
    "--wandb.key={}",
    "wandb.login(key='{}')",
    'Client(url, auth=("me", "{}"))',
    "get(url, auth=HTTPBasicAuth('me', '{}'))",
    'api_key: str = "{}"',
    'os.environ.setdefault("SERVICE_KEY", "{}")',
    "+ wandb login {}",
    "+ wandb login --relogin {}",
    "+ huggingface-cli login --token {}",
    "+ docker login -u me -p {} registry",
    "+ echo {} | docker login -u me --password-stdin",
    "+ aws configure set aws_secret_access_key {}",
    "+ sshpass -p {} ssh me",
    "https://hooks.slack.com/services/T01AB/B02CD/{}",
    "Max retries exceeded with url: /services/T01AB/B02CD/{} (Caused by",
    "Max retries exceeded with url: /bot123456789:{}/sendMessage",
    "Max retries exceeded with url: /api/webhooks/1234567/{}",
    "Cookie: theme=dark; sid={}",
    "{{'Set-Cookie': 'sid={}; Path=/'}}",
    "get(url, cookies={{'sid': '{}'}})",
    "postgresql://me:a/{}/b@db/x",
    "\x1b[1mhf_{}\x1b[0m",
]
WEAK = [
    "password=%s",
    "db_password: %s",
    "| password | %s |",
    "{'name': 'DB_PASSWORD', 'value': '%s'}",
    '[{"name":"API_TOKEN","value":"%s"}]',
    "- name: DB_PASSWORD\n  value: %s",
    '{\n  "passwords": [\n    "first",\n    "%s"\n  ]\n}',
    "{'api_keys': ('first', '%s')}",
    "passwords:\n  - first\n  - %s\nlr: 1",
    "password:\n  %s",
    "password: |\n  %s",
    "{\n    'password': \n'%s'\n}",
    "{'password': 'a long one that pprint '\n             'breaks %s'}",
    "<Login><Password>%s</Password></Login>",
    "Command '['mysql', '-uroot', '-p%s', 'db']' returned non-zero exit status 1.",
    "['docker', 'login', '-u', 'me', '-p', '%s']",
    "['curl', '-u', 'me:%s', 'https://x.example']",
    "[\n  'train',\n  '--password',\n  '%s'\n]",
    "train --password \\\n  %s",
    "os.environ.setdefault('DB_PASSWORD', '%s')",
    "Authorization: Bearer %s",
    "[(b'x-api-key', b'%s')]",
    "machine x.example login me password %s",
    "postgres://me:%s@db/x",
    "/cb?password=%s&next=1",
]
QUOTINGS = [
    str,
    repr,
    json.dumps,
    lambda text: json.dumps({"message": json.dumps({"log": text})}),
    lambda text: repr(text.encode()),
    lambda text: quote(text, safe=" \n\\|&"),
    html.escape,
]
ADDRESSES = [
    ("mail sent to {}.", "ada.l+runs@research.example"),
    ("connecting to {}:29500", "10.41.7.203"),
    ("('{}', 443)", "198.51.100.23"),
    ("[{}]:2222", "fd12:3456:789a::1"),
    ("HTTPConnectionPool(host='{}', port=5000)", "mlflow.acme.example"),
    ("see http://{}/runs", "tracker-2"),
    ("{} is down", "store.ml.svc.cluster.local"),
    ("{} is down", "gpu12.corp.acme.example"),
    ("on {}", "ip-172-31-4-9.ec2.internal"),
]
ORDINARY = [
    "gradient_tape/model/dense_1/MatMul asked for float32[8, 4, 1024, 1024] with shape[2,3]",
    "commit 9f86d08 at 0x7f3a9c2b41d0, Free at 7fd93024e340, loss 1.2902652405126947359e-05, 20260102T030405Z",
    "/nix/store/9wv3kq1x7c0b5zj8m2hfd4ysg6lrn0ap-python3/bin/python torch/lib/libgomp-a34b3233f9c1.so.1 hd3fa91c07be",
    "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE llvm::AtomicCmpXchgInst::Init",
    "2.6.0.dev20241112+cu121 2.5.0a0+git32f585d9 tensor<8x128x128x3xf32> FusedBatchNormGradV3 Conv2DBackpropFilter",
    "ncclDevKernel_AllReduce_Sum_bf16_RING_LL ampere_sgemm_128x64_nn __inference_one_step_on_iterator_48213",
    "v2.15.0-rc1-8-g6887368d6d4 NCCL INFO Bootstrap : Using enp94s0f0np0 commId 0x9f3a7c2b41d08e55",
    "meta-llama/Llama-3.1-8B-Instruct Qwen/Qwen2.5-VL-72B-Instruct NVIDIA A100-SXM4-80GB PYTORCH_CUDA_ALLOC_CONF",
    "monitor key='val_loss' key=layer1.0.conv2.weight --label_key label",
    "nvidia-cublas-cu12==12.4.5.8 nvidia-curand-cu12 10.3.5.147 cuDNN version 9.1.0.70 libcudnn.so.9.1.0.70 2.22.0",
    "threading.local google.protobuf.internal c10::add @tf.function x @ self.w memcpy@GLIBC_2.14 127.0.0.1 0.0.0.0",
    "sorted(rows, key=operator.itemgetter(1)); token = tokenizer.encode(text); Missing key model.fc1.bias",
    "| token | count |    tokens/s    1234.5    12:30:45 https://pytorch.org/docs",
]


def made_up(chance):
    """As services make them: letters and digits, with some of each."""
    alphabet = chance.choice([string.ascii_letters + string.digits, "0123456789abcdef"])
    return "7a3f9b" + "".join(chance.choices(alphabet, k=chance.randint(16, 40)))


def planted(text):
    """Yield an incident for each place that a job's text can have in one."""
    ring = incidents.ring()
    snapshot, blamed = ring.snapshot, ring.diagnosis.findings[0].culprits[0]
    yield incidents.ring(command=("sh", "-c", text))
    yield replace(ring, environment=Environment(variables=(("TF_NOTE", text),)))
    yield replace(ring, snapshot=replace(snapshot, log_tail=(text,)))
    yield replace(ring, snapshot=replace(snapshot, history=(Event("thread-exception", blamed.pid, 1, thread=text),)))
    yield replace(ring, snapshot=replace(snapshot, excerpts=(Excerpt(blamed.file, blamed.line, blamed.line, (text,)),)))


def shared(incident):
    return api.render(incident, "markdown") + api.render(incident, "html")


def test_each_place_does_reach_the_report():
    assert ["plain words" in shared(incident) for incident in planted("plain words")] == [True] * 5


def test_no_form_of_a_secret_is_shared():
    chance = random.Random(0)
    for form in [*FORMS, *(f"{name}{apart}{{}}" for name in NAMES for apart in APART)]:
        secret = made_up(chance)
        text = chance.choice(["", "INFO ", "  "]) + form.format(secret) + chance.choice(["", " done"])
        for incident in planted(text):
            assert secret[-12:] not in api.render(incident, "json"), text
        assert secret[-12:] not in shared(chance.choice(list(planted(text)))), text


@pytest.mark.parametrize("form", [form for form in FORMS if form.startswith(("+ ", "--")) and "|" not in form])
def test_a_secret_among_a_commands_words_goes_too(form):
    secret = made_up(random.Random(form))
    command = ("env", *shlex.split(form.removeprefix("+ ").format(secret)))

    assert secret not in api.render(incidents.ring(command=command), "json")


@pytest.mark.parametrize("form", WEAK)
def test_a_weak_password_is_known_by_its_name_through_escapes_lists_and_line_breaks(form):
    ring = incidents.ring()
    for quoting in QUOTINGS:
        lines = tuple(quoting(form % "sunshine").split("\n"))
        tail = redact(replace(ring, snapshot=replace(ring.snapshot, log_tail=lines))).snapshot.log_tail

        assert ("sunshine" in "".join(tail), len(tail)) == (False, len(lines)), lines


def test_code_below_a_secrets_name_is_no_secret():
    ring = incidents.ring()
    lines = ("if not token:", "    raise ValueError(name)", "if password:", "    return", "Password:", "Epoch 1/3")

    assert redact(replace(ring, snapshot=replace(ring.snapshot, log_tail=lines))).snapshot.log_tail == lines


@pytest.mark.parametrize(("form", "address"), ADDRESSES)
def test_an_address_gets_an_alias(form, address):
    for incident in planted(form.format(address)):
        assert address not in shared(incident)


def test_one_address_has_one_alias():
    incident = list(planted("10.0.0.5 to 10.0.0.6 to 10.0.0.5, for a@b.example"))[2]

    assert "ip1 to ip2 to ip1, for mail1" in api.render(incident)


@pytest.mark.parametrize("line", ORDINARY)
def test_ops_paths_symbols_versions_and_shapes_come_through(line):
    assert line in api.render(list(planted(line))[2])


@pytest.mark.parametrize(
    "piece", ["key ", "password.", "login ", "a.", "1.", "f000:", "Aa", "echo a", "token\t", "://a:b/"]
)
def test_a_long_line_that_almost_has_a_secret_is_rendered(piece):
    """A pattern that backtracks would take hours here."""
    incident = list(planted(f"key={piece * 20_000}!"))[2]

    assert len(api.render(redact(incident))) < 5000


SETS_A_VARIABLE = """
import os, queue
os.environ["SERVICE_TOKEN"] = "plainlatevalue"[::-1]
print("ready with", os.environ["SERVICE_TOKEN"], flush=True)
"""


@pytest.mark.parametrize("ending", ["queue.Queue().get()", "bytearray(1 << 60)"])
def test_a_variable_that_the_job_set_itself_is_a_secret(jobs, ending):
    status(run_python(jobs, SETS_A_VARIABLE + ending, "--stall", "1"))

    assert "ready with [redacted]" in next(jobs.folder.rglob("report.md")).read_text()


def test_so_it_is_without_the_hook(jobs):
    job = jobs.python(SETS_A_VARIABLE + "queue.Queue().get()").says("ready")

    assert attach(jobs, job.pid, "--stall", "1")["log_tail"] == ["ready with [redacted]"]
