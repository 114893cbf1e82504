import json
import threading
from contextlib import closing
from http.client import HTTPConnection

import pytest

from ahat import Claim, InputError
from ahat.check.runner import Settings
from ahat.report.explorer.case import Case, Subject
from ahat.report.explorer.server import Explorer
from ahat_models.doubling import doubling

SETTINGS = Settings(jobs=1, cache=False)


@pytest.fixture(scope="module")
def server():
    subject = Subject.of(Claim(doubling, "exists i. Q_1(i)", n=range(4)))
    with Explorer(Case(subject, ("1", "1")), SETTINGS) as own:
        threading.Thread(target=own.serve_forever, daemon=True).start()
        yield own
        own.shutdown()


def ask(server, method, path, body=None, **headers):
    with closing(HTTPConnection(*server.server_address)) as connection:
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def post(server, **request):
    status, text = ask(server, "POST", server.root + "case", json.dumps(request))
    return json.loads(text) if status == 200 else (status, text)


def test_it_listens_on_loopback_and_serves_its_page(server):
    status, text = ask(server, "GET", server.root)
    assert (server.server_address[0], status) == ("127.0.0.1", 200) and 'id="controls"' in text


@pytest.mark.parametrize("path", ["/", "/pyproject.toml", "{}pyproject.toml", "{}../README.md", "{}case", "/wrong/"])
def test_it_serves_nothing_else(server, path):
    assert ask(server, "GET", path.format(server.root))[0] == 404


@pytest.mark.parametrize("headers", [{"Host": "site.invalid"}, {"Origin": "http://site.invalid"}, {"Origin": "null"}])
def test_it_answers_only_its_own_page(server, headers):
    assert ask(server, "GET", server.root, **headers)[0] == 403
    assert ask(server, "POST", server.root + "case", '{"action": "run"}', **headers)[0] == 403
    assert ask(server, "POST", "/case", '{"action": "run"}')[0] == 404


def test_other_counterexamples_come_in_order_until_none_is_left(server):
    seen = []
    while isinstance(answer := post(server, action="another", seen=seen), dict):
        assert answer["runs"][0]["violation"]
        seen.append(answer["input"])
    assert seen == ["11", "011", "101", "110"]
    assert answer == (400, "there is no other counterexample at n = 0..3")


def test_other_rounds_run_beside_the_models_own(server):
    runs = post(server, action="run", input="100", loops="1")["runs"]
    assert [(run["output"], bool(run["violation"])) for run in runs] == [("0", True), ("1", False)]
    assert [run["loops"][0]["rounds"] for run in runs] == [1, 2]


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"action": "run", "input": "2"}, "no token matches"),
        ({"action": "run", "loops": "open('x')"}, "unknown function"),
        ({"action": "run", "loops": "10**6"}, "20,000 steps"),
        ({"action": "run", "input": 3}, "Expected `str`"),
        ({"action": "delete"}, "Invalid enum value"),
    ],
)
def test_mistakes_get_a_message(server, request_, message):
    status, text = post(server, **request_)
    assert status == 400 and message in text


def test_a_request_that_is_too_large_or_no_json_is_refused(server):
    assert ask(server, "POST", server.root + "case", b"\xff")[0] == 400
    assert ask(server, "POST", server.root + "case", **{"Content-Length": str(1 << 30)})[0] == 400


def test_a_port_in_use_is_refused(server):
    with pytest.raises(InputError, match="choose another"):
        Explorer(server.case, SETTINGS, server.server_address[1])
