/**
 * Failures written in the manner of each tool. The text between « and » explains the failure, and must be shown.
 * `{a|b}` is what differs between two runs of it, and `⟦a|b⟧` is what would make it another failure.
 */
export const OUTPUTS: Record<string, string> = {
  pytest: `[gw{0|3}] [ {41|67}%] FAILED tests/test_cart.py::test_total[eur]
=================================== FAILURES ===================================
_______________________________ test_total[eur] ________________________________
[gw{0|3}] linux -- Python 3.12.1 /opt/python/bin/python
cart = <shop.Cart object at {0x7f3a9c2d1e50|0x7f00b1c3d4a0}>
tmp_path = PosixPath('/tmp/pytest-of-runner/pytest-{0|2}/test_total0')
    def test_total(cart, tmp_path):
>       assert cart.total() == 30
E       «assert ⟦29|31⟧ == 30»
«tests/test_cart.py:14»: AssertionError
=========================== short test summary info ============================
«FAILED tests/test_cart.py::test_total[eur]»
============ «1 failed», {212|215} passed in {61.20s (0:01:01)|9.31s} ============`,
  unittest: `FAIL: «test_parse (tests.test_io.IoTest.test_parse)»
----------------------------------------------------------------------
Traceback (most recent call last):
  File "/src/«tests/test_io.py»", line {20|23}, in test_parse
    self.assertEqual(parse("1"), 1)
«AssertionError: ⟦2|3⟧ != 1»
Ran {40|41} tests in {0.512|1.9}s
FAILED (failures=1)`,
  jest: `«FAIL src/price.test.ts»{ (6.2 s)|}
  ● «price › rounds half up»

    expect(received).toBe(expected) // Object.is equality

    «Expected: 3»
    «Received: ⟦2|4⟧»

    > {12|14} |   expect(round(2.5)).toBe(3);
         |                      ^
      at Object.<anonymous> («src/price.test.ts:»{12|14}:22)
Tests:       «1 failed», {80|82} passed, {81|83} total
Seed:        {-1289|77123}
Time:        {12.1|8.44} s`,
  vitest: ` ❯ src/net.test.ts (4 tests | 1 failed) {5012|5230}ms
   × reconnects {5003|5011}ms
 FAIL  «src/net.test.ts > socket > reconnects»
«Error: connect ⟦ECONNREFUSED|ETIMEDOUT⟧» 127.0.0.1:{40113|36001}
 ❯ «src/net.test.ts:31:5»
⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯[1/1]⎯
 Test Files  «1 failed» | 9 passed (10)
   Start at  {09:16:10|23:01:44}
   Duration  {1m 58s|59.2s}`,
  mocha: `  {80|81} passing ({2s|950ms})
  «1 failing»

  {1|2}) Store
       «saves ⟦a draft|a copy⟧»:
     «Error: Timeout of 2000ms exceeded.» For async tests and hooks, ensure "done()" is called
      at listOnTimeout (node:internal/timers:573:17)`,
  "node:test": `not ok {4|9} - «sums an empty list»
  ---
  duration_ms: {1.204|33.9}
  error: «'⟦NaN|null⟧ == 0'»
  ...
# fail 1
# duration_ms {88.1|120.7}`,
  playwright: `  1) [chromium] › «e2e/login.spec.ts:8:3 › signs in» ──────────
    «Error: locator.click: Test timeout of 30000ms exceeded.»
    Call log:
      - «waiting for getByRole('⟦button|link⟧')»
  «1 failed»`,
  go: `--- FAIL: «TestSplit» ({0.00|0.31}s)
    --- FAIL: «TestSplit/empty» (0.00s)
        «split_test.go:»{22|25}: «parts = ⟦1|2⟧, want 0»
FAIL
FAIL\texample.com/app/split\t{0.012|1.4}s`,
  "go -v": `=== RUN   TestSplit
    split_test.go:22: «parts = ⟦1|2⟧, want 0»
--- FAIL: «TestSplit» ({0.00|0.31}s)`,
  "a Go panic": `«panic: runtime error: index out of range [⟦3|7⟧] with length 3»
goroutine {18|7} [running]:
example.com/app.Pick({0xc000012345|0xc0000a6000})
\t/src/«pick.go:9» +0x1d`,
  rustc: `«error[E0061]: this function takes ⟦2|3⟧ arguments but 1 argument was supplied»
  --> «src/main.rs:»{14|19}:5
   |
{14|19} |     «area(3);»
   |     ^^^^--- an argument is missing
error: could not compile \`app\` (bin "app") due to 1 previous error`,
  "cargo test": `test tests::adds ... FAILED
---- «tests::adds» stdout ----
thread 'tests::adds' ({2597|881}) panicked at «src/lib.rs:12:9»:
assertion \`left == right\` failed
  «left: ⟦5|6⟧»
 right: 4
test result: FAILED. {3|4} passed; «1 failed»; 0 ignored; finished in {0.02|1.10}s`,
  gradle: `«OrderTest > rejectsEmpty() FAILED»
    «org.opentest4j.AssertionFailedError: expected: <400> but was: <⟦200|500⟧>»
        at app//org.junit.jupiter.api.AssertEquals.failNotEqual(AssertEquals.java:197)
        at app//shop.OrderTest.rejectsEmpty(«OrderTest.java:31»)
{12|14} tests completed, 1 failed
FAILURE: Build failed with an exception.
* What went wrong:
«Execution failed for task ':test'.»
BUILD FAILED in {1m 58s|47s}`,
  maven: `[ERROR] Tests run: {4|5}, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: {0.21|1.3} s <<< FAILURE! -- in shop.TaxTest
[ERROR] «shop.TaxTest.rate» -- Time elapsed: {0.01|0.2} s <<< FAILURE!
java.lang.AssertionError: «expected:<19> but was:<⟦16|7⟧>»
\tat shop.TaxTest.rate(«TaxTest.java:18»)
[INFO] BUILD FAILURE
[INFO] Total time:  {01:12 min|9.1 s}
[INFO] Finished at: {2026-03-01T10:00:00Z|2026-03-02T11:30:09Z}`,
  tsc: `«src/api.ts»({10|12},7): «error TS2322: Type '⟦string|null⟧' is not assignable to type 'number'.»`,
  eslint: `/src/«web/form.tsx»
   3:1   warning  Unexpected console statement  no-console
   4:1   warning  Unexpected console statement  no-console
   5:1   warning  Unexpected console statement  no-console
   6:1   warning  Unexpected console statement  no-console
   7:1   warning  Unexpected console statement  no-console
   8:1   warning  Unexpected console statement  no-console
  {40|44}:9   error    «'⟦draft|copy⟧' is assigned a value but never used»  no-unused-vars

✖ «7 problems (1 error, 6 warnings)»`,
  biome: `«src/⟦a|b⟧.ts»:{3|8}:7 «lint/style/useConst»  FIXABLE  ━━━━━━━━━━━━━━━━━━━━
  × «This let declares a variable that is only assigned once.»
  > 3 │ let a = 1;
Checked {90|91} files in {31ms|1s}. No fixes applied.
«Found 1 error.»`,
  prettier: `Checking formatting...
[warn] «docs/⟦setup|usage⟧.md»
[warn] «Code style issues found in the above file.» Run Prettier with --write to fix.`,
  black: `«would reformat /src/app/⟦views|urls⟧.py»
Oh no! 💥 💔 💥
«1 file would be reformatted», {30|31} files would be left unchanged.`,
  ruff: `«app/db.py»:{1|2}:8: «F401 [*] \`⟦os|re⟧\` imported but unused»
«Found 1 error.»`,
  "ruff, in full": `«F841 Local variable \`⟦rows|cols⟧\` is assigned to but never used»
 --> «app/db.py»:{7|9}:5
  |
7 |     rows = 1
Found 1 error.`,
  mypy: `«app/db.py»:{30|33}: «error: Incompatible return value type (got "⟦str|None⟧", expected "int")»  [return-value]
«Found 1 error in 1 file» (checked {80|81} source files)`,
  rspec: `Failures:

  1) «Invoice totals its lines»
     Failure/Error: expect(invoice.total).to eq(10)

       «expected: 10»
            «got: ⟦9|8⟧»
     # ./spec/invoice_spec.rb:8:in 'block (2 levels)'
Finished in {1 minute 2.1 seconds|3.2 seconds} (files took {1.1|0.9} seconds to load)
{50|51} examples, «1 failure»
«rspec ./spec/invoice_spec.rb:6» # Invoice totals its lines
Randomized with seed {4411|902}`,
  rubocop: `«app/user.rb»:{4|6}:3: C: «⟦Style/GuardClause|Style/Next⟧»: Use a guard clause.
12 files inspected, «1 offense» detected`,
  dotnet: `  Failed «Shop.Tests.CartTests.Empties» [{12 ms|< 1 ms}]
  Error Message:
   Assert.Equal() Failure: Values differ
«Expected: 0»
«Actual:   ⟦1|2⟧»
  Stack Trace:
     at Shop.Tests.CartTests.Empties() in /src/«CartTests.cs:line 21»
Failed!  - «Failed:     1», Passed:    {40|42}, Skipped:     0, Total:    {41|43}, Duration: {1 s|830 ms}`,
  swift: `/src/Tests/«KitTests.swift»:{18|20}: error: KitTests.testName : «XCTAssertEqual failed: ("⟦a|c⟧") is not equal to ("b")»
Test Case '«KitTests.testName»' failed ({0.002|0.1} seconds)
\t Executed {9|10} tests, «with 1 failure» (0 unexpected) in {0.3|1.1} (0.3) seconds`,
  "Swift Testing": `✘ Test «"Parses dates"» recorded an issue at «DateTests.swift»:{9|11}:5: «Expectation failed: (day → ⟦2|3⟧) == 1»
✘ Test "Parses dates" failed after {0.004|1.2} seconds with 1 issue.
✘ Test run with {30|31} tests failed after {2.1|4.0} seconds with 1 issue.`,
  "cmake and gcc": `[ {40|55}%] Building CXX object CMakeFiles/app.dir/io.cpp.o
/src/«io.cpp»:{8|9}:3: «error: '⟦printf|puts⟧' was not declared in this scope»
    8 |   «show(x);»
make[2]: *** [CMakeFiles/app.dir/build.make:76: CMakeFiles/app.dir/io.cpp.o] Error 1
make: *** [Makefile:91: all] Error 2`,
  "cmake's configuration": `«CMake Error at CMakeLists.txt:12» (find_package):
  «Could not find a package configuration file provided by "⟦fmt|zlib⟧"»
-- Configuring incomplete, errors occurred!`,
  "a linker": `/usr/bin/ld: /tmp/{ccA1b2C3|ccZ9y8X7}.o: in function \`main':
main.c:(.text+0x1a): «undefined reference to \`⟦sqrt|pow⟧'»
collect2: error: ld returned 1 exit status`,
  docker: `#{9|11} {2.113|14.02} «E: Unable to locate package ⟦libfoo|libbar⟧»
#{9|11} ERROR: process "/bin/sh -c apt-get install -y $LIBS" did not complete successfully: exit code: 100
«Dockerfile:6»
ERROR: «failed to solve»: process "/bin/sh -c apt-get install -y $LIBS" did not complete successfully: exit code: 100`,
  npm: `npm error code EUSAGE
npm error \`npm ci\` can only install packages when your «package.json and package-lock.json» are in sync.
npm error «Missing: ⟦left-pad|is-odd⟧@1.3.0 from lock file»
npm error A complete log of this run can be found in: /home/runner/.npm/_logs/{2026-03-01T10_00_00_120Z|2026-03-02T11_00_09_004Z}-debug-0.log`,
  pnpm: ` «ERR_PNPM_OUTDATED_LOCKFILE»  Cannot install with "frozen-lockfile" because pnpm-lock.yaml is not up to date
    Failure reason:
    «specifiers in the lockfile don't match: ⟦zod|ky⟧»`,
  pip: `ERROR: «Could not find a version that satisfies the requirement ⟦numpy|scipy⟧==9.0» (from versions: 1.0, 2.0)
ERROR: «No matching distribution found»`,
  turbo: `web:test: «FAIL src/⟦a|b⟧.test.ts»
web:test: «TypeError: a is not a function»
 Tasks:    {3|4} successful, 5 total
  Time:    {1m2.3s|41.2s}`,
  coverage: `«Jest: "global" coverage threshold for lines (80%) not met: ⟦78.5|61.2⟧%»`,
  "a crash": `/home/runner/work/_temp/{1b9d6bcd-bbfd-4b2d-9b5d-ab8dfbbd4bed|6ec0bd7f-11c0-43da-975e-2a8ad9ebae0b}.sh: line 1: {2214|987} «⟦Segmentation fault|Killed⟧»      ./app
##[end-action id=__self;outcome=failure;conclusion=failure;duration_ms={118|90211}]`,
};
