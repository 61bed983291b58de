-- `used` is in seconds since the Unix epoch.
CREATE TABLE records (key TEXT PRIMARY KEY, used INTEGER NOT NULL, value BLOB NOT NULL);

-- `position` is what `totals.saved` stood at when the entry was last used.
CREATE TABLE entries (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    size INTEGER NOT NULL,
    used INTEGER NOT NULL,
    position INTEGER NOT NULL
);
CREATE INDEX entries_by_position ON entries (position);

-- Apart from `entries`, so that recording a use does not rewrite the value.
CREATE TABLE bodies (id INTEGER PRIMARY KEY, value BLOB NOT NULL);

-- `saved` counts every byte saved since the cache was last cleared.
CREATE TABLE totals (entries INTEGER NOT NULL, bytes INTEGER NOT NULL, saved INTEGER NOT NULL);
INSERT INTO totals VALUES (0, 0, 0);

CREATE TRIGGER entry_added AFTER INSERT ON entries BEGIN
    UPDATE totals SET entries = entries + 1, bytes = bytes + new.size, saved = saved + new.size;
END;

CREATE TRIGGER entry_removed AFTER DELETE ON entries BEGIN
    DELETE FROM bodies WHERE id = old.id;
    UPDATE totals SET entries = entries - 1, bytes = bytes - old.size;
END;
