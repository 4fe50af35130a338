// Written by `millpond generate` from lab.thrift. Change that file, not this one.
import * as $millpond from 'millpond/thrift';

const $module = $millpond.defineThrift({
  version: 1,
  int64: "bigint",
  includes: [],
  definitions: [
    {"kind":"enum","name":"Color","members":[{"name":"RED","value":1},{"name":"GREEN","value":2}]},
    {"kind":"struct","name":"Item","fields":[{"id":1,"name":"id","type":"i32"},{"id":2,"name":"name","type":"string"},{"id":3,"name":"score","type":"double"},{"id":4,"name":"stamp","type":"i64"},{"id":5,"name":"active","type":"bool"},{"id":6,"name":"tags","type":{"list":"string"}}]},
    {"kind":"struct","name":"Tree","fields":[{"id":1,"name":"value","type":"i32"},{"id":2,"name":"children","type":{"list":{"ref":"Tree"}}}]},
    {"kind":"struct","name":"Everything","fields":[{"id":1,"name":"flag","presence":"optional","type":"bool"},{"id":2,"name":"tiny","presence":"optional","type":"i8"},{"id":3,"name":"small","presence":"optional","type":"i16"},{"id":4,"name":"medium","presence":"optional","type":"i32"},{"id":5,"name":"large","presence":"optional","type":"i64"},{"id":6,"name":"real","presence":"optional","type":"double"},{"id":7,"name":"text","presence":"optional","type":"string"},{"id":8,"name":"bytes","presence":"optional","type":"binary"},{"id":9,"name":"color","presence":"optional","type":{"ref":"Color"}},{"id":10,"name":"flags","presence":"optional","type":{"list":"bool"}},{"id":11,"name":"stamps","presence":"optional","type":{"set":"i64"}},{"id":12,"name":"items","presence":"optional","type":{"map":["string",{"ref":"Item"}]}},{"id":40,"name":"series","presence":"optional","type":{"map":["i32",{"list":"double"}]}},{"id":300,"name":"tree","presence":"optional","type":{"ref":"Tree"}}]},
    {"kind":"exception","name":"Refusal","fields":[{"id":1,"name":"code","type":"i32"}]},
    {"kind":"service","name":"Base","methods":[{"name":"whoami","parameters":[],"returns":"string","throws":[]}]},
    {"kind":"service","name":"Lab","extends":"Base","methods":[{"name":"add","parameters":[{"id":1,"name":"a","type":"i32"},{"id":2,"name":"b","type":"i32"}],"returns":"i32","throws":[]},{"name":"echo","parameters":[{"id":1,"name":"text","type":"string"}],"returns":"string","throws":[]},{"name":"mirror","parameters":[{"id":1,"name":"value","type":{"ref":"Everything"}}],"returns":{"ref":"Everything"},"throws":[]},{"name":"sleep","parameters":[{"id":1,"name":"ms","type":"i32"}],"returns":"i32","throws":[]},{"name":"refuse","parameters":[{"id":1,"name":"code","type":"i32"}],"throws":[{"id":1,"name":"refusal","type":{"ref":"Refusal"}}]},{"name":"bump","parameters":[{"id":1,"name":"key","type":"string"}],"returns":"i32","throws":[]},{"name":"note","parameters":[{"id":1,"name":"key","type":"string"}],"throws":[],"oneway":true},{"name":"count","parameters":[{"id":1,"name":"key","type":"string"}],"returns":"i32","throws":[]},{"name":"getItems","parameters":[{"id":1,"name":"count","type":"i32"}],"returns":{"list":{"ref":"Item"}},"throws":[]},{"name":"putItems","parameters":[{"id":1,"name":"items","type":{"list":{"ref":"Item"}}}],"returns":"i32","throws":[]},{"name":"getBlob","parameters":[{"id":1,"name":"size","type":"i32"}],"returns":"binary","throws":[]},{"name":"putBlob","parameters":[{"id":1,"name":"blob","type":"binary"}],"returns":"i32","throws":[]}]},
  ],
});

export const Color = $module["Color"];

export const Refusal = $module["Refusal"];

export const Base = $module["Base"];

export const Lab = $module["Lab"];

export const $includes = $module["$includes"];
