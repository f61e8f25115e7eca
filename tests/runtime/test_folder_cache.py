import os

from plantseg.runtime import folder_cache


def test_a_folder_is_listed_again_only_if_it_may_have_changed(tmp_path, monkeypatch):
    listings, now = [], [1000]
    monkeypatch.setattr(folder_cache.time, "time", lambda: now[0])

    @folder_cache.until_changed
    def names(folder):
        listings.append(folder)
        return {path.name for path in folder.iterdir()}

    def add(name, folder_time):
        (tmp_path / name).touch()
        os.utime(tmp_path, (folder_time, folder_time))

    add("a", 900)
    assert (names(tmp_path), names(tmp_path), len(listings)) == ({"a"}, {"a"}, 1)
    for name in "bc":  # within one tick of the disk's clock
        add(name, 1000)
        assert name in names(tmp_path)
    add("d", 900)  # on a disk that does not note the change
    now[0] += folder_cache.LONGEST
    assert names(tmp_path) == set("abcd")
