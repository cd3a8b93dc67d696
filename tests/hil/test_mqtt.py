"""The gateway against Mosquitto, on loopback. Each test waits for what it expects, and never for a set time."""

import base64
import getpass
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.publish import single

import phiq
from phiq.core.formats import packets
from support import as_printed, cli, node_program, random_network

MOSQUITTO = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
HOST, USER, PASSWORD = "127.0.0.1", "farm@ttn", "s3cret.KEY"
DESIGN = random_network(0, batch=1)
DESIGN = DESIGN.replace(setup=DESIGN.setup.replace(period_ms=50))


def patiently(seconds=60):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield
    pytest.fail("what the test waits for never came")


def wait_for(condition):
    for _ in patiently():
        if condition():
            return
        time.sleep(0.01)


def line(symbol, sequence, **more):
    [(_, payload)] = packets.send(node_program(DESIGN, 1), [[symbol]], sequence)
    return json.dumps({"payload": payload.hex(), **more})


def recording(periods):
    return io.BytesIO("\n".join(line(k % 3, k, time=0.05 * k + 0.025) for k in range(periods)).encode())


class Broker:
    """It keeps its subscribers' sessions over a restart."""

    def __init__(self, folder, port):
        self.port, self.url, self._folder, self._process = port, f"mqtt://{USER}:{PASSWORD}@{HOST}:{port}", folder, None
        subprocess.run(["mosquitto_passwd", "-b", "-c", folder / "users", USER, PASSWORD], check=True)

    def start(self, *settings):
        folder = self._folder
        always = [f"user {getpass.getuser()}", f"password_file {folder}/users", f"persistence_location {folder}/"]
        listener = ["persistence true", "set_tcp_nodelay true", f"listener {self.port} {HOST}"]
        (folder / "conf").write_text("\n".join([*always, *listener, *settings, ""]))
        self._process = subprocess.Popen([MOSQUITTO, "-c", folder / "conf"])
        wait_for(self._listens)

    def _listens(self):
        assert self._process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def stop(self):
        if self._process:
            self._process.terminate()
            self._process.wait()

    def send(self, topic, text, **options):
        single(topic, text, 1, hostname=HOST, port=self.port, auth={"username": USER, "password": PASSWORD}, **options)

    def _reader(self):
        client = Client(CallbackAPIVersion.VERSION2, "reader", clean_session=False)
        client.username_pw_set(USER, PASSWORD)
        client.connect(HOST, self.port)
        return client

    def keep(self, topic):
        client, done = self._reader(), []
        client.on_subscribe = lambda *_: done.append(True)
        client.subscribe(topic, 1)
        wait_for(lambda: client.loop(0.05) or done)
        client.disconnect()

    def kept(self, enough):
        """The topics and decisions since `keep`, once there are enough."""
        client, found = self._reader(), []
        client.on_message = lambda _, __, message: found.append((message.topic, json.loads(message.payload)))
        wait_for(lambda: client.loop(0.05) or enough(found))
        client.disconnect()
        return found


@pytest.fixture
def broker(tmp_path):
    with socket.socket() as holder:  # bound but deaf, so that no other test gets the port while the broker is down
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, 0))
        broker = Broker(tmp_path, holder.getsockname()[1])
        yield broker
        broker.stop()


@pytest.fixture
def design_file(tmp_path, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    phiq.save_design(DESIGN, tmp_path / "d.json")
    return tmp_path / "d.json"


def test_it_outlives_a_restart_of_the_broker_and_publishes_every_decision(broker, caplog):
    def hear(symbol, bare=False):
        for _ in patiently():
            text = line(symbol, len(decided))
            broker.send("up/1", bytes.fromhex(json.loads(text)["payload"]) if bare else text)
            decided.append(next(decisions))
            if decided[-1].symbols[1] == symbol:
                return

    def published(found):
        return {(topic, each["time"], each["score"]) for topic, each in found}

    broker.start()
    broker.keep("out/#")
    broker.send("up/old", line(4, 9), retain=True)
    table = {"up/1": "hall/#1", "up/old": "hall/#1"}
    fusing, decided = phiq.fuse(DESIGN, mqtt=broker.url, publish="out/{site}", sites=table), []
    with closing(iter(fusing)) as decisions:
        decided.append(next(decisions))
        hear(1)
        broker.stop()
        for _ in patiently():  # it goes on deciding
            decided.append(next(decisions))
            if "b-2" in decided[-1].missing and caplog.text.count("has gone") == 2:
                break
        decided += [next(decisions) for _ in range(3)]
        broker.start()
        hear(2, bare=True)
        expected = {("out/hall%2F%231", each.time, each.score) for each in decided}
        for _ in patiently():
            if caplog.text.count("is back") == 2:
                break
            next(decisions)
        assert expected <= published(broker.kept(lambda found: expected <= published(found)))
    assert 4 not in [each.symbols[1] for each in decided] and "retained messages are left out" in caplog.text
    assert not fusing.counts.damaged, "its own decisions come back to it, since it subscribes to every topic"
    assert PASSWORD not in caplog.text


def test_all_of_a_recordings_decisions_are_published_in_order(broker, monkeypatch):
    monkeypatch.setattr("phiq.hil.gateway.mqtt.MOST_QUEUED", 30)
    broker.start()
    broker.keep("out/#")
    decided = list(phiq.fuse(DESIGN, stream=recording(100), publish=f"{broker.url}/out/{{site}}"))
    expected = [("out/net", as_printed(each)) for each in decided]
    assert len(decided) == 100 and broker.kept(lambda found: len(found) >= 100) == expected


def test_decisions_that_never_reach_the_broker_are_an_error(broker, monkeypatch):
    monkeypatch.setattr("phiq.hil.gateway.sites.BURST", 10)
    monkeypatch.setattr("phiq.hil.gateway.mqtt.MOST_QUEUED", 30)
    broker.start()
    decisions = iter(phiq.fuse(DESIGN, stream=recording(100), publish=f"{broker.url}/out"))
    next(decisions)
    broker.stop()
    monkeypatch.setattr("phiq.hil.gateway.mqtt.ANSWER_SECONDS", 0.1)
    with pytest.raises(phiq.DeviceError, match=r"(9\d|100) of the decisions did not reach it"):
        list(decisions)


def test_the_command_uses_tls_and_gives_its_counts_when_stopped(broker, design_file, tmp_path):
    key, certificate = tmp_path / "key", tmp_path / "certificate"
    request = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=broker -addext"
    subprocess.run([*request.split(), f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", certificate], check=True)
    broker.start(f"keyfile {key}", f"certfile {certificate}")
    flags = ["--mqtt", f"mqtts://{USER}@{HOST}:{broker.port}/v3/{USER}/+/up", "--site-pattern", "v3/*/{site}/up"]
    untrusted = cli("fuse", design_file, *flags)
    assert untrusted.code == 3 and "certificate is not trusted" in untrusted.err
    environment = os.environ | {"SSL_CERT_FILE": str(certificate), "PHIQ_MQTT_PASSWORD": PASSWORD}
    command, out = [sys.executable, "-m", "phiq", "fuse", design_file, *flags], tmp_path / "out"
    with out.open("w") as file, subprocess.Popen(command, env=environment, stdout=file, stderr=subprocess.PIPE) as job:
        try:
            for sequence, _ in enumerate(patiently()):
                broker.send(f"v3/{USER}/hall/up", line(2, sequence), tls={"ca_certs": certificate})
                if out.stat().st_size or job.poll() is not None:
                    break
                time.sleep(0.05)
        finally:
            job.terminate()
        said = job.stderr.read().decode()
    assert job.returncode == 0 and "In all, 1 site" in said, said
    first = json.loads(out.read_text().splitlines()[0])
    assert (first["site"], first["symbols"][1]) == ("hall", 2)


def test_trouble_with_the_broker_is_one_error_that_hides_the_password(broker, design_file, monkeypatch):
    def trouble(url):
        done = cli("fuse", design_file, "--mqtt", url, "--json")
        assert (done.code, done.err.count("\n")) == (3, 1) and "s3cret" not in done.err + done.out
        return done.err

    assert "cannot connect" in trouble(broker.url)
    broker.start()
    assert "refused the login" in trouble(broker.url.replace(PASSWORD, "s3cret.OLD"))
    monkeypatch.setitem(sys.modules, "paho.mqtt.client", None)
    assert "install phiq[mqtt]" in trouble(broker.url)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mqtt": "https://me:s3cret@localhost/up"}, "not a broker's URL"),
        ({"mqtt": "mqtt://me:s3cret@localhost:99999/up"}, "not a broker's URL"),
        ({"mqtt": "mqtt://me:12/s3cret@localhost/up"}, "not a broker's URL"),
        ({"mqtt": "mqtt://me:s3cret@localhost/#/up"}, "# comes last"),
        ({"mqtt": "mqtt://me:s3cret@localhost", "publish": "out/#"}, "needs a topic"),
        ({"stream": io.BytesIO(), "publish": "out"}, "a bare topic needs --mqtt"),
        ({"stream": io.BytesIO(), "site_pattern": "up/{site}/+"}, "MQTT wildcard"),
        ({"ports": ["mqtt://me:s3cret@localhost/up"]}, "give its URL to --mqtt"),
    ],
)
def test_a_bad_address_is_refused_before_connecting(options, message):
    with pytest.raises(phiq.InputError, match=message) as refused:
        phiq.fuse(DESIGN, **options)
    assert "s3cret" not in str(refused.value)


@pytest.fixture
def no_network(monkeypatch):
    def forbidden(*_, **__):
        pytest.fail("it opened a socket or looked a name up")

    for name in ("socket", "create_connection", "getaddrinfo", "gethostbyname"):
        monkeypatch.setattr(socket, name, forbidden)


@pytest.mark.parametrize("flag", ["mqtt", "publish"])
@pytest.mark.parametrize(
    "host", ["broker.invalid", "192.0.2.1", "[2001:db8::1]", "127.0.0.1.invalid", "localhost.invalid"]
)
def test_a_password_does_not_leave_the_machine_in_clear(no_network, design_file, monkeypatch, flag, host):
    other = ["--mqtt", "mqtt://localhost/up"] if flag == "publish" else []
    in_url = cli("fuse", design_file, *other, f"--{flag}", f"mqtt://me:s3cret@{host}/up")
    monkeypatch.setenv(f"PHIQ_{flag.upper()}_PASSWORD", "s3cret")
    in_environment = cli("fuse", design_file, *other, f"--{flag}", f"mqtt://me@{host}/up")
    for done in (in_url, in_environment):
        assert done.code == 2 and "--trusted-network" in done.err and "s3cret" not in done.err


@pytest.mark.parametrize(
    ("url", "flags"),
    [
        ("mqtt://me:s3cret@broker.invalid", ["--trusted-network"]),
        ("mqtts://me:s3cret@broker.invalid", []),
        ("mqtt://me@broker.invalid", []),
        ("mqtt://me:s3cret@LocalHost", []),
        ("mqtt://me:s3cret@[::1]", []),
    ],
)
def test_tls_loopback_or_a_trusted_network_goes_on_to_connect(no_network, design_file, monkeypatch, url, flags):
    def connect(*_):
        raise OSError("a stand-in")

    monkeypatch.setattr(Client, "connect", connect)
    done = cli("fuse", design_file, "--mqtt", url, *flags)
    assert done.code == 3 and "cannot connect (a stand-in)" in done.err


def test_chirpstacks_uplinks_come_through_the_broker(broker):
    broker.start()
    device = {"devEui": "0101010101010101", "deviceName": "hall-door"}
    fusing = phiq.fuse(DESIGN, mqtt=f"{broker.url}/application/+/device/+/event/up", sites={device["devEui"]: "hall"})
    with closing(iter(fusing)) as decisions:
        for sequence, _ in enumerate(patiently()):
            if (fused := next(decisions)).symbols[1] == 2:
                break
            [(_, payload)] = packets.send(node_program(DESIGN, 1), [[2]], sequence)
            uplink = {"deviceInfo": device, "data": base64.b64encode(payload).decode()}
            broker.send(f"application/farm/device/{device['devEui']}/event/up", json.dumps(uplink))
    assert fused.site == "hall" and not fusing.counts.damaged
