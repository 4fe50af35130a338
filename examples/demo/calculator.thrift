// The client loads this file. Only the stock server needs it compiled, after a change:
// thrift --gen js:node,es6 calculator.thrift
service Calculator {
  i32 add(1: i32 a, 2: i32 b)
}
