// As much of HiveServer2's interface as one query needs. Only the methods' names and the fields' numbers must match.

struct Status { 1: i32 code, 5: string message }
struct Id { 1: binary guid, 2: binary secret }
struct Session { 1: Id id }
struct Operation { 1: Id id, 2: i32 kind, 3: bool hasRows }

/** `nulls` has a bit for each value, lowest first. */
struct Bools { 1: list<bool> values, 2: binary nulls }
struct Bytes { 1: list<i8> values, 2: binary nulls }
struct Shorts { 1: list<i16> values, 2: binary nulls }
struct Ints { 1: list<i32> values, 2: binary nulls }
struct Longs { 1: list<i64> values, 2: binary nulls }
struct Doubles { 1: list<double> values, 2: binary nulls }
struct Texts { 1: list<string> values, 2: binary nulls }
struct Blobs { 1: list<binary> values, 2: binary nulls }
union Column { 1: Bools bools, 2: Bytes bytes, 3: Shorts shorts, 4: Ints ints, 5: Longs longs, 6: Doubles doubles, 7: Texts texts, 8: Blobs blobs }
struct Page { 3: list<Column> columns = [] }

/** From version 5 on, results come by column. */
struct Open { 1: i32 version = 7 }
struct OnSession { 1: Session session, 2: string statement }
struct OnOperation { 1: Operation operation, 2: i32 direction = 0, 3: i64 maxRows = 10000 }

struct Done { 1: Status status }
struct Opened { 1: Status status, 3: Session session }
struct Executed { 1: Status status, 2: Operation operation }
struct Fetched { 1: Status status, 3: Page page }

service Hive {
  Opened OpenSession(1: Open request)
  Done CloseSession(1: OnSession request)
  Executed ExecuteStatement(1: OnSession request)
  Fetched FetchResults(1: OnOperation request)
  Done CloseOperation(1: OnOperation request)
}
