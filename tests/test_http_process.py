"""The HTTP process under crowds, oversized requests and signals."""

import contextlib
import os
import resource
import signal
import time
from pathlib import Path

import pytest

from support.agent import wait_until
from support.web import SCRAPE, connect, crowd, exchange, fetch, is_closed, receive, request

TABLE = 512


@pytest.fixture
def agent(node, serve):
    return serve(node, interval="1h")


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def has_ended(pid):
    try:
        return status_of(pid)["State"].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_500_idle_or_slow_connections_neither_block_a_scrape_nor_are_dropped(agent):
    with crowd(agent, 250) as idle, crowd(agent, 250, SCRAPE[:-5]) as slow:
        assert fetch(agent).status == 200
        assert exchange(idle[0]).status == 200
        slow[0].sendall(SCRAPE[-5:])
        assert receive(slow[0]).status == 200


def test_a_full_table_drops_the_oldest_stranger_and_keeps_the_scraper(agent):
    with connect(agent) as scraper:
        assert exchange(scraper).status == 200
        with crowd(agent, TABLE + 300, b"GET /") as strangers:
            assert fetch(agent).status == exchange(scraper).status == 200
            assert is_closed(strangers[0])


def test_answered_connections_do_not_push_out_a_new_one(agent):
    with contextlib.ExitStack() as stack:
        def add_answered(count):
            for _ in range(count):
                assert exchange(stack.enter_context(connect(agent)), request("/-/healthy")).status == 200

        add_answered(TABLE)
        with connect(agent) as newcomer:
            add_answered(100)
            assert exchange(newcomer).status == 200


def test_a_low_limit_on_open_files_shrinks_the_table(node, serve):
    agent = serve(node, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    with crowd(agent, 200):
        assert fetch(agent).status == 200


@pytest.mark.root
def test_descriptors_are_returned_after_a_crowd(agent):
    def descriptors():
        return len(os.listdir(f"/proc/{agent.pids[1]}/fd"))

    before = descriptors()
    with crowd(agent, TABLE + 100, SCRAPE):
        wait_until(lambda: descriptors() > TABLE / 2)
    wait_until(lambda: descriptors() <= before)


@pytest.mark.parametrize("unfinished, statuses", [
    (b"GET /" + b"a" * 20_000, {414, 431}),
    (SCRAPE[:-2] + b"Cookie: " + b"a" * 20_000, {431}),
    (SCRAPE[:-2] + b"A: b\r\n" * 3000, {431}),
    (request(headers={"Content-Length": "10000000000"}), {413}),
    (request(headers={"Transfer-Encoding": "chunked"}), {413}),
    (request(headers={"Content-Length": "10000000000"}, method="POST"), {405}),
], ids=["path", "header", "headers", "body", "chunks", "post"])
def test_an_oversized_request_is_refused_before_it_ends(agent, unfinished, statuses):
    with connect(agent) as connection:
        # Closing with unread input resets the connection, which may overtake the answer.
        with contextlib.suppress(ConnectionError):
            assert exchange(connection, unfinished).status in statuses
        assert is_closed(connection)
    assert fetch(agent).status == 200


def test_a_browsers_large_cookies_fit(agent):
    assert fetch(agent, request("/", {"Cookie": "a" * 6000})).status == 200


def test_what_is_not_http_does_no_harm(agent):
    for junk in (bytes(range(256)) + b"\r\n\r\n", b"GET\r\n\r\n", b"GET /%00%zz HTTP/9\r\n\r\n"):
        with connect(agent) as connection:
            connection.sendall(junk)
            with contextlib.suppress(ConnectionError):
                assert b" 200 " not in connection.recv(20)
    assert fetch(agent).status == 200


def test_it_does_not_wake_when_idle(agent):
    def slept_through():
        before = status_of(agent.pids[1])
        time.sleep(1.5)
        after = status_of(agent.pids[1])
        return all(before[key] == after[key] for key in before if key.endswith("ctxt_switches"))

    with connect(agent) as connection:
        assert exchange(connection).status == 200
        assert any(slept_through() for _ in range(5))


def test_it_leaves_signals_to_the_collector(agent):
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        os.kill(agent.pids[1], number)
        assert fetch(agent).status == 200


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_group_stops_both_cleanly(agent, number):
    server = agent.pids[1]
    with crowd(agent, 5, b"GET /"):
        os.killpg(agent.pid, number)
        assert agent.wait() == 0
    assert has_ended(server)


@pytest.mark.parametrize("victim", [0, 1], ids=["collector", "http"])
def test_killing_either_process_ends_both(agent, victim):
    pids = agent.pids
    os.kill(pids[victim], signal.SIGKILL)
    assert agent.wait() != 0
    wait_until(lambda: has_ended(pids[1]))


def test_the_agent_stops_even_if_the_http_process_is_stuck(agent):
    server = agent.pids[1]
    os.kill(server, signal.SIGSTOP)
    assert agent.stop() == 0
    assert has_ended(server)
