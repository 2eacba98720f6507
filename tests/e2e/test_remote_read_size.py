"""A remote read's labels are bounded, as its points are."""

from prometheus_fixtures import prometheus, source

__all__ = ["prometheus", "source"]


def test_a_reply_with_too_many_bytes_of_labels_is_refused(source, prometheus):
    site = "s" * 4000
    rows = "user,page\n" + "".join(f"ann,{page}\n" for page in range(17_000))
    source.run("create", "pages", "--by", "site,page:int")
    source.run("ingest", "pages", "-", "--key", "user", "--set", f"site={site}", stdin=rows)

    query = 'count(headcount_events{{counter="pages", by="{}"}})'.format
    assert "at most 64" in prometheus.failure(query("site,page"))
    assert list(prometheus.instant(query("page")).values()) == [17_000]
