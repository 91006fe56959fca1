-- A store of format 5. It never changes.
BEGIN TRANSACTION;
CREATE TABLE facts (name TEXT PRIMARY KEY, value INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO facts VALUES('clock',1296001816);
INSERT INTO facts VALUES('erasures',1);
INSERT INTO facts VALUES('extraCountedAfter',9);
INSERT INTO facts VALUES('forgotten',0);
INSERT INTO facts VALUES('highestStamp',1798181550724000);
INSERT INTO facts VALUES('indexed',6);
INSERT INTO facts VALUES('position',9);
INSERT INTO facts VALUES('pruned',0);
INSERT INTO facts VALUES('scrubbed',1);
INSERT INTO facts VALUES('wall',1798181550760);
CREATE TABLE starts (first INTEGER PRIMARY KEY, id TEXT NOT NULL);
INSERT INTO starts VALUES(0,'04zk85sctr99');
INSERT INTO starts VALUES(1,'bdhnsf2fc8cj');
CREATE TABLE logs (
    id TEXT PRIMARY KEY, origin TEXT NOT NULL, dest TEXT, born INTEGER NOT NULL,
    head INTEGER NOT NULL DEFAULT 0, delivered INTEGER NOT NULL DEFAULT 0
  , emptied INTEGER) WITHOUT ROWID;
INSERT INTO logs VALUES('8v2k8fw2cn6a','node1',NULL,1798181549509000,0,5,NULL);
INSERT INTO logs VALUES('986c5hmwbzj0','node1','node2',1798181550724000,0,0,NULL);
INSERT INTO logs VALUES('s1cwadsb6h91','node2',NULL,1798181549620000,0,0,NULL);
INSERT INTO logs VALUES('t4c8v2k0m7qa','node2',NULL,1798181550800000,0,0,NULL);
CREATE TABLE threads (
    id INTEGER PRIMARY KEY, target TEXT NOT NULL, sender TEXT NOT NULL, creator TEXT NOT NULL,
    entries INTEGER NOT NULL DEFAULT 0, messages INTEGER NOT NULL DEFAULT 0, last_time INTEGER,
    newest INTEGER NOT NULL DEFAULT 0, pruned INTEGER NOT NULL DEFAULT 0, pruned_at INTEGER NOT NULL DEFAULT 0
  , checked INTEGER);
INSERT INTO threads VALUES(1,'#ops','','daemon',7,4,1798181550272,8,0,0,NULL);
INSERT INTO threads VALUES(2,'@daemon','bin@node2','bin',1,1,1798181550155,7,0,0,NULL);
INSERT INTO threads VALUES(3,'bin@node2','daemon@node1','daemon',1,1,1798181550724,9,0,0,NULL);
CREATE TABLE entries (
    pos INTEGER PRIMARY KEY, log TEXT NOT NULL, seq INTEGER NOT NULL, stamp INTEGER NOT NULL,
    time INTEGER NOT NULL, arrived INTEGER NOT NULL, kind INTEGER NOT NULL, thread INTEGER NOT NULL,
    erased INTEGER NOT NULL, user TEXT NOT NULL, level TEXT NOT NULL,
    ref TEXT, extra TEXT, text TEXT NOT NULL
  , span INTEGER NOT NULL DEFAULT 0);
INSERT INTO entries VALUES(1,'8v2k8fw2cn6a',1,1798181549509000,1798181549509,1296000565,0,1,0,'daemon','info',NULL,NULL,'Grüße from node1',0);
INSERT INTO entries VALUES(2,'s1cwadsb6h91',1,1798181549620000,1798181549620,1296000678,0,1,0,'bin','info',NULL,NULL,'step 1, for daemon',0);
INSERT INTO entries VALUES(3,'s1cwadsb6h91',2,1798181549642000,1798181549642,1296000703,1,1,0,'bin','warn','s1cwadsb6h91-1',NULL,'step 2, for daemon',0);
INSERT INTO entries VALUES(4,'8v2k8fw2cn6a',2,1798181549656000,1798181549656,1296000711,0,1,1,'daemon','info',NULL,NULL,'',0);
INSERT INTO entries VALUES(5,'8v2k8fw2cn6a',3,1798181549690000,1798181549690,1296000746,2,1,0,'daemon','info','8v2k8fw2cn6a-2',NULL,'',0);
INSERT INTO entries VALUES(6,'8v2k8fw2cn6a',4,1798181549871000,1798181549871,1296000926,0,1,0,'daemon','info',NULL,'{"file":{"name":"run.csv","size":6,"sha256":"7a8988e95e356e2b5b8fecf5e31f7c2e7e8fb44a5cd9d89ebb0d1e60b1f5c689"}}','results',0);
INSERT INTO entries VALUES(7,'s1cwadsb6h91',3,1798181550155000,1798181550155,1296001220,0,2,0,'bin','info',NULL,NULL,'direct',0);
INSERT INTO entries VALUES(8,'8v2k8fw2cn6a',5,1798181550272000,1798181550272,1296001327,0,1,0,'ci','info',NULL,'{"via":"east"}','imported',0);
INSERT INTO entries VALUES(9,'986c5hmwbzj0',1,1798181550724000,1798181550724,1296001780,0,3,0,'daemon','info',NULL,NULL,'still queued',0);
INSERT INTO entries VALUES(12,'t4c8v2k0m7qa',3,1798181550800002,1798181550800,1296001800,254,1,1,'bin','info',NULL,NULL,'',2);
CREATE TABLE revisions (original INTEGER PRIMARY KEY, edit INTEGER NOT NULL);
INSERT INTO revisions VALUES(2,3);
CREATE TABLE early (id TEXT PRIMARY KEY, deleted INTEGER NOT NULL) WITHOUT ROWID;
CREATE TABLE attachments (pos INTEGER PRIMARY KEY, sha256 TEXT NOT NULL, size INTEGER NOT NULL, owner TEXT);
INSERT INTO attachments VALUES(6,'7a8988e95e356e2b5b8fecf5e31f7c2e7e8fb44a5cd9d89ebb0d1e60b1f5c689',6,'daemon');
CREATE TABLE usage (account TEXT PRIMARY KEY, bytes INTEGER NOT NULL, remains INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO usage VALUES(':imports',168,0);
INSERT INTO usage VALUES('bin',522,0);
INSERT INTO usage VALUES('daemon',517,160);
CREATE TABLE once_keys (
    key TEXT PRIMARY KEY, account TEXT NOT NULL, id TEXT NOT NULL, expires INTEGER NOT NULL, lasting INTEGER NOT NULL
  ) WITHOUT ROWID;
INSERT INTO once_keys VALUES(':deletes uGJUdeTTON/876c+e4PseU7P9B3',':deletes','8v2k8fw2cn6a-3',0,1);
INSERT INTO once_keys VALUES(':imports lB5ZzEsc+PhqtYOsBIC/SKgMoAt',':imports','8v2k8fw2cn6a-5',1798267950253,1);
INSERT INTO once_keys VALUES('daemon LtoAMleOGPrdgf2mwRLNj7BykfD','daemon','8v2k8fw2cn6a-1',1798267949508,0);
CREATE TABLE once_counts (account TEXT PRIMARY KEY, keys INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO once_counts VALUES(':deletes',1);
INSERT INTO once_counts VALUES(':imports',1);
INSERT INTO once_counts VALUES('daemon',1);
CREATE TABLE marks (
    user TEXT NOT NULL, target TEXT NOT NULL, read INTEGER, joined INTEGER, muted INTEGER, shared INTEGER, PRIMARY KEY (user, target)
  ) WITHOUT ROWID;
INSERT INTO marks VALUES('daemon','#ops',1,1,NULL,NULL);
CREATE TABLE nodes (name TEXT PRIMARY KEY, addresses TEXT NOT NULL, seen INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
INSERT INTO nodes VALUES('node2','{"tcp":[],"rdma":[]}',0);
CREATE TABLE gaps (id INTEGER PRIMARY KEY, origin TEXT NOT NULL, missed INTEGER NOT NULL, time INTEGER NOT NULL);
CREATE TABLE tombstones (
    id TEXT PRIMARY KEY, origin TEXT NOT NULL, dest TEXT, born INTEGER NOT NULL,
    head INTEGER NOT NULL, retired INTEGER NOT NULL
  ) WITHOUT ROWID;
INSERT INTO tombstones VALUES('r9d3x5w1p6hb','node3',NULL,1798181540000000,7,1296001000);
CREATE TABLE holes (
    log TEXT NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL, PRIMARY KEY (log, first)
  ) WITHOUT ROWID;
CREATE TABLE shared (
    space TEXT NOT NULL, key TEXT NOT NULL, owner TEXT NOT NULL, value TEXT, expires INTEGER, final INTEGER NOT NULL,
    version INTEGER NOT NULL, deadline INTEGER, PRIMARY KEY (space, key)
  ) WITHOUT ROWID;
INSERT INTO shared VALUES('block','games',':games','{"user":"games","by":"root","time":"2026-12-25T06:52:30.760Z","until":null}',NULL,0,1798181550760,NULL);
CREATE TABLE shared_clock (id INTEGER PRIMARY KEY, ms INTEGER NOT NULL);
INSERT INTO shared_clock VALUES(1,1816);
CREATE TABLE unfinished_deletes (id TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE scheduled (id TEXT PRIMARY KEY, user TEXT NOT NULL, due INTEGER NOT NULL, message TEXT NOT NULL);
INSERT INTO scheduled VALUES('k3v9d2m7q1xa','daemon',4102444800000,'{"to":"#ops","text":"renew the key","level":"info"}');
CREATE UNIQUE INDEX entries_by_id ON entries (log, seq);
CREATE INDEX entries_in_order ON entries (thread, stamp, log) WHERE kind = 0;
CREATE INDEX entries_by_ref ON entries (ref, kind, stamp, log) WHERE ref IS NOT NULL;
CREATE INDEX attachments_by_hash ON attachments (sha256);
CREATE INDEX attachments_by_owner ON attachments (owner, sha256, size) WHERE owner IS NOT NULL;
CREATE INDEX once_keys_by_expiry ON once_keys (expires);
CREATE TRIGGER once_key_added AFTER INSERT ON once_keys BEGIN
    INSERT INTO once_counts VALUES (new.account, 1) ON CONFLICT DO UPDATE SET keys = keys + 1;
  END;
CREATE TRIGGER once_key_dropped AFTER DELETE ON once_keys BEGIN
    UPDATE once_counts SET keys = keys - 1 WHERE account = old.account;
  END;
CREATE INDEX tombstones_by_age ON tombstones (retired);
COMMIT;
PRAGMA user_version = 5;
