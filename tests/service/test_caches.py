import asyncio
import tracemalloc
from contextlib import asynccontextmanager

import pytest
from redis import Redis

from sagerec_index.query.recommender import Reply
from sagerec_index.schema.requests import SimilarQuery
from sagerec_service.metrics import MetricsMemory
from sagerec_service.metrics.counters import WorkerCounters
from sagerec_service.queries.answering import MemoryCache
from sagerec_service.queries.redis_cache import RedisCache
from tests import servers
from tests.servers import wait_until
from tests.service.processes import ADMIN, ids, metric


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """On a busy machine, a sound Redis may miss the real deadline."""
    monkeypatch.setattr("sagerec_service.queries.redis_cache._DEADLINE", 2)


@pytest.fixture
def redis(redis_server):
    with Redis.from_url(redis_server.url) as redis:
        yield redis


@pytest.fixture
def ask(store):
    """Checks an answer against the recommender's, and returns where it came from."""
    recommender = store.open()

    def ask(client, id):
        response = client.get(f"/similar/{id}")
        assert response.content == recommender.answer_json(SimilarQuery(item_id=id))
        return response.headers["X-Cache"]

    return ask


def test_spellings_of_one_request_share_an_answer_and_other_requests_do_not(shared_store, start):
    client = start(shared_store)
    spellings = ["?k=10&genre=Drama", "?genre=Drama", "?genre=Drama&strict=1", "?genre=Drama"]
    tiers = [client.get(f"/similar/1{spelling}").headers["X-Cache"] for spelling in spellings]
    assert tiers == ["miss", "memory", "memory", "memory"]
    others = ["?among=2", "?exclude=2", "?exclude=2&exclude=3", "?exclude=23", "?exclude=2,3", "?k=9", ""]
    assert {client.get(f"/similar/1{other}").headers["X-Cache"] for other in others} == {"miss"}


def test_memory_keeps_what_is_used_and_stays_within_its_bytes():
    tracemalloc.start()
    cache = MemoryCache(2**20)
    cache.keep(b"used", Reply((), 0, 0, b"kept"), 4)
    for n in range(10_000):
        cache.keep(("/similar", b"%d" % n, b""), Reply(tuple(range(n, n + 11)), 0, 0, bytes(n % 300 + 2)), 12)
        assert b"used" in cache
        cache.get(b"used")
    cache.keep(b"huge", Reply((), 0, 0, bytes(2**19)), 4)
    taken, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert b"huge" not in cache
    assert 2**19 < taken < 2**20


@pytest.mark.parametrize("source", ["miss", "redis"])
def test_an_answer_lasts_until_its_items_change_or_the_trends_advance(
    store, start, redis_server, redis, source
):
    client, other = (start(store, redis_url=redis_server.url, trend_seconds=3600) for _ in range(2))

    def listed(tier):
        response = client.get("/similar/1")
        assert response.headers["X-Cache"] == tier
        return ids(response)

    def stock(id, available):
        change = {"items": [{"id": id, "available": available}]}
        client.patch("/items", json=change, headers=ADMIN).raise_for_status()

    if source == "redis":
        other.get("/similar/1")
        wait_until(redis.keys)
    first = listed(source)
    stock("118", False)
    client.post(
        "/events", json={"events": [{"user_id": "v", "item_id": "2"}]}, headers=ADMIN
    ).raise_for_status()
    assert listed("memory") == listed("memory") == first
    stock(first[0], False)
    assert listed("miss")[:9] == first[1:]
    stock(first[0], True)
    client.get("/similar/1?k=5")  # it may still lack the item, and must not outlast that in Redis
    client.app.state.watcher.advance()
    assert listed("miss") == first
    assert ids(client.get("/similar/1?k=5")) == first[:5]


def test_no_answer_by_user_id_is_kept(client):
    answers = [client.post("/recommend", json={"user_id": "u1"}, headers=ADMIN) for _ in range(3)]
    assert {answer.headers["X-Cache"] for answer in answers} == {"miss"}


def test_requests_that_never_repeat_soon_leave_redis_alone(store, start, redis_server, redis, monkeypatch):
    monkeypatch.setattr("sagerec_service.queries.redis_cache._MAX_CREDIT", 10)
    client = start(store, redis_url=redis_server.url, cache_megabytes=0)
    for n in range(100):
        client.get(f"/similar/1?exclude={n}")
    wait_until(lambda: client.get("/similar/2").headers["X-Cache"] == "redis")
    assert 10 < redis.dbsize() < 30
    wait_until(lambda: client.get("/similar/1?exclude=110&exclude=111").headers["X-Cache"] == "redis")


def test_a_flood_of_distinct_requests_fills_only_the_cache(shared_store, start):
    client = start(shared_store, cache_megabytes=1)
    for n in range(120):
        client.get(f"/similar/{n}?k=100")
    assert 0.9 * 2**20 < metric(client, "sagerec_cache_bytes") <= 2**20
    assert [client.get(f"/similar/{n}?k=100").headers["X-Cache"] for n in (119, 0)] == ["memory", "miss"]


def test_services_share_answers_for_a_while(store, start, ask, redis_server, redis):
    one, other = (start(store, redis_url=redis_server.url) for _ in range(2))
    assert ask(one, 1) == "miss"
    (key,) = wait_until(redis.keys)
    assert [ask(other, 1), ask(other, 1), ask(one, 1)] == ["redis", "memory", "memory"]
    assert 0 < redis.ttl(key) <= 600


def test_nothing_about_a_person_reaches_redis(store, start, redis_server, redis):
    client = start(store, redis_url=redis_server.url)
    for body in ({"user_id": "u1"}, {"history": ["5"]}, {"like": ["5"]}):
        assert client.post("/recommend", json=body, headers=ADMIN).status_code == 200
    client.get("/similar/1?exclude=117")
    (key,) = wait_until(redis.keys)  # writes go out in order, so the others would be there by now
    assert b"exclude" not in key


def test_garbage_under_our_key_is_ignored_and_replaced(store, start, ask, redis_server, redis):
    client = start(store, redis_url=redis_server.url, cache_megabytes=0)
    ask(client, 2)
    (other_key,) = wait_until(redis.keys)
    ask(client, 1)
    (key,) = wait_until(lambda: set(redis.keys()) - {other_key})
    good = redis.get(key)
    for garbage in (b"", b"\xff\x00", b'{"items": []}', good[:-1], good[8:], redis.get(other_key)):
        redis.set(key, garbage)
        assert ask(client, 1) == "miss"
        wait_until(lambda: ask(client, 1) == "redis")
    redis.delete(key)
    redis.rpush(key, "another type")
    assert ask(client, 1) == "miss"
    wait_until(lambda: ask(client, 1) == "redis")


def test_a_full_redis_is_still_read(store, start, ask, redis_server, redis):
    client = start(store, redis_url=redis_server.url, cache_megabytes=0)
    ask(client, 1)
    wait_until(redis.keys)
    redis.config_set("maxmemory", 1)
    assert [ask(client, 2), ask(client, 2)] == ["miss", "miss"]
    wait_until(lambda: ask(client, 1) == "redis")
    assert metric(client, "sagerec_redis_lost_writes_total") >= 1


@pytest.mark.parametrize(("fault", "cure"), [("kill", "start"), ("freeze", "thaw")])
def test_an_outage_costs_no_answer_and_ends_by_itself(store, start, ask, redis_server, fault, cure):
    client = start(store, redis_url=redis_server.url, cache_megabytes=0)
    getattr(redis_server, fault)()
    assert {ask(client, id) for id in range(100)} == {"miss"}
    assert metric(client, "sagerec_redis_up") == 0
    assert 1 <= metric(client, "sagerec_redis_failures_total") < 50  # the requests didn't each wait for it
    getattr(redis_server, cure)()
    wait_until(lambda: ask(client, 100) == "redis")
    assert {ask(client, id) for id in range(101, 120)} == {"miss"}


def test_a_redis_that_became_a_replica_is_left_and_dialled_again(
    store, start, ask, redis_server, redis, tmp_path
):
    client = start(store, redis_url=redis_server.url, cache_megabytes=0)
    with servers.Redis(tmp_path).running() as primary:
        redis.replicaof(servers.HOST, primary.port)
        connections = redis.info("stats")["total_connections_received"]
        assert ask(client, 1) == "miss"
        wait_until(lambda: redis.info("stats")["total_connections_received"] > connections)
        assert metric(client, "sagerec_redis_up") == 0
        redis.replicaof("NO", "ONE")
    wait_until(lambda: ask(client, 1) == "redis")


def test_cluster_mode_is_named_at_the_start(store, start, ask, tmp_path, caplog):
    options = ["--cluster-enabled", "yes", "--cluster-port", servers.free_port()]
    with servers.Redis(tmp_path, *options).running() as cluster:
        client = start(store, redis_url=cluster.url)
        assert "cluster mode, which is not supported" in caplog.text
        assert ask(client, 1) == "miss"


def test_a_service_starts_without_redis_and_logs_no_password(store, start, ask, redis_server, caplog):
    client = start(store, redis_url=redis_server.url.replace("//", "//nobody:hunter2@"))
    assert ask(client, 1) == "miss"
    assert metric(client, "sagerec_redis_up") == 0
    assert "Redis is down" in caplog.text
    assert "hunter2" not in caplog.text


@asynccontextmanager
async def connected(url, counters=None):
    cache = RedisCache(url, 60, counters or WorkerCounters([], MetricsMemory(), 0))
    task = asyncio.create_task(cache.run())
    while not cache.is_up:
        await asyncio.sleep(0.01)
    yield cache
    task.cancel()
    await asyncio.wait([task])


def test_reads_that_are_cancelled_leave_no_answer_for_another(redis_server, redis):
    keys = [b"%d" % n for n in range(40)]

    async def scenario():
        async with connected(redis_server.url) as cache:
            for key in keys:
                cache.put(key, b"answer " + key)
            await cache.get(b"a round trip")
            redis.config_resetstat()
            redis_server.freeze()
            reads = [asyncio.create_task(cache.get(key)) for key in keys]
            await asyncio.sleep(0.05)
            for read in reads[::2]:
                read.cancel()
            later = [asyncio.create_task(cache.get(key)) for key in keys[::-1]]
            redis_server.thaw()
            return await asyncio.gather(*reads[1::2], *later)

    assert asyncio.run(scenario()) == [b"answer " + key for key in (*keys[1::2], *keys[::-1])]
    assert redis.info("commandstats")["cmdstat_mget"]["calls"] <= 3


def test_writes_that_redis_cannot_keep_up_with_are_dropped(redis_server, redis):
    counters = WorkerCounters([], MetricsMemory(), 0)

    async def scenario():
        async with connected(redis_server.url, counters) as cache:
            for n in range(100):
                cache.put(b"%d" % n, bytes(100_000))
            await cache.get(b"a round trip")
            return counters.total("redis_lost_writes")

    assert asyncio.run(scenario()) == 100 - redis.dbsize() > 50
