-- A run folder's run.sqlite in format 1, on synthetic data, without its copy of the encodings.
PRAGMA application_id = 1396920385;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE attempts (
        id TEXT, stage INTEGER, replaced INTEGER, size INTEGER, score REAL,
        structure TEXT, error REAL, k INTEGER, starts INTEGER, agreeing INTEGER, test_error REAL, failure TEXT,
        fitted_values TEXT, PRIMARY KEY (id, stage));
INSERT INTO "attempts" VALUES('e4a6a0577479b2b4',0,1,0,2.77399644003718890425e+01,'',9.84446829166666645925e+01,1,24,16,4.71604816101452257743e+01,NULL,'[{}, [{"x.y": 3.762916663596701}]]');
INSERT INTO "attempts" VALUES('bc24ad466f7ccca6',0,1,1,-5.89091562099683727646e+01,'decay(x)',5.85226857486351587089e-02,2,24,16,7.61711903133935608334e-02,NULL,'[{"decay(x).k": 0.6999139366132175}, [{"x.y": 10.020414949527506}]]');
INSERT INTO "attempts" VALUES('e04313faefad49fe',0,6,1,9e999,'broken(x)',9e999,2,0,0,NULL,'undefined: an equation divided by zero or left its domain',NULL);
INSERT INTO "attempts" VALUES('b11fb52261108edd',0,7,2,9e999,'broken(x); decay(x)',9e999,3,0,0,NULL,'undefined: an equation divided by zero or left its domain',NULL);
INSERT INTO "attempts" VALUES('bc24ad466f7ccca6',1,4611686018427387904,1,-5.89091562099683727646e+01,'decay(x)',5.85226857486351587089e-02,2,88,60,7.61711903133935608334e-02,NULL,'[{"decay(x).k": 0.6999139366132175}, [{"x.y": 10.020414949527506}]]');
INSERT INTO "attempts" VALUES('e4a6a0577479b2b4',1,2,0,2.77399644003718890425e+01,'',9.84446829166666645925e+01,1,78,54,4.71604816101452257743e+01,NULL,'[{}, [{"x.y": 3.762916663596701}]]');
INSERT INTO "attempts" VALUES('e4a6a0577479b2b4',2,4611686018427387904,0,2.77399644003718890425e+01,'',9.84446829166666645925e+01,1,80,56,4.71604816101452257743e+01,NULL,'[{}, [{"x.y": 3.762916663596701}]]');
INSERT INTO "attempts" VALUES('e04313faefad49fe',6,4611686018427387904,1,9e999,'broken(x)',9e999,2,0,0,NULL,'undefined: an equation divided by zero or left its domain',NULL);
INSERT INTO "attempts" VALUES('b11fb52261108edd',7,4611686018427387904,2,9e999,'broken(x); decay(x)',9e999,3,0,0,NULL,'undefined: an equation divided by zero or left its domain',NULL);
CREATE TABLE inputs (name TEXT PRIMARY KEY, text TEXT NOT NULL);
INSERT INTO "inputs" VALUES('settings.json','{
 "search": "exhaustive",
 "loss": "sse",
 "rank": "bic",
 "seed": 0,
 "effort": 1.0,
 "max_fits": null,
 "only": [],
 "holdout": 0.25,
 "version": "0.1.0"
}
');
INSERT INTO "inputs" VALUES('library.yaml','description: Synthetic decay
entity_types:
  thing:
    variables:
      y:
        observed: y
        initial: [1, 20]
processes:
  broken:
    relates:
      X: thing
    parameters:
      k: [1, 2]
    equations:
      - d[X.y] = log(-k * X.y)
  decay:
    relates:
      X: thing
    parameters:
      k: [0, 3]
    equations:
      - d[X.y] = -k * X.y
entities:
  x: thing
');
INSERT INTO "inputs" VALUES('data.json','{"columns":{"x.y":"y"},"experiments":[{"epoch":null,"initial":{},"inputs":{},"name":"data","observed":{"x.y":[10.013,7.906,6.335,4.976,3.879,3.15,2.596,2.047,1.476,1.098,0.907,0.772]},"start":0.0,"time":[0.0,0.333,0.667,1.0,1.333,1.667,2.0,2.333,2.667,3.0,3.333,3.667]}],"fitted_initial":{"x.y":{"high":20.0,"low":1.0,"shared":false}},"unused_columns":[]}');
INSERT INTO "inputs" VALUES('held_out.json','{"columns":{"x.y":"y"},"experiments":[{"epoch":null,"initial":{},"inputs":{},"name":"data","observed":{"x.y":[0.376,0.46,0.257,0.229]},"start":0.0,"time":[4.0,4.333,4.667,5.0]}],"fitted_initial":{"x.y":{"high":20.0,"low":1.0,"shared":false}},"unused_columns":[]}');
CREATE TABLE notes (name TEXT PRIMARY KEY, json TEXT NOT NULL);
INSERT INTO "notes" VALUES('structures','"0x4"');
INSERT INTO "notes" VALUES('ending','"finished"');
INSERT INTO "notes" VALUES('seconds','0.21278523100045277');
CREATE INDEX by_score ON attempts (score, id);
CREATE INDEX by_error ON attempts (error, id);
CREATE INDEX by_size ON attempts (size, id);
COMMIT;
