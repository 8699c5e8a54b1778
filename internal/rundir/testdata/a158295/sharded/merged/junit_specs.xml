<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="4" failures="1" errors="0" skipped="1" time="0.002">
  <testsuite name="Shop" tests="4" failures="1" errors="0" skipped="1" time="0.002" timestamp="2026-12-29T17:00:43">
    <testcase name="[sig-apps] sells" classname="Shop" status="passed" time="0.000">
      <properties>
        <property name="label" value="fast"></property>
        <property name="cluster" value="shard-1/kt-qxblsym5"></property>
        <property name="log" value="logs/shard-1/specs/sig-apps-sells-c931d3c28d9dc441.log"></property>
      </properties>
    </testcase>
    <testcase name="refunds" classname="Shop" status="failed" time="0.001">
      <properties>
        <property name="cluster" value="shard-1/kt-qxblsym5"></property>
        <property name="log" value="logs/shard-1/specs/refunds-4fdc1db8ceef1064.log"></property>
      </properties>
      <failure message="no money" type="failed">no money
at example.com/shop/s_test.go:6</failure>
      <system-out>refunds
example.com/shop/s_test.go:6
  [FAILED] in [It] - example.com/shop/s_test.go:6 @ 12/29/26 17:00:43.576

  Attempt #1 Failed.  Retrying ↺ @ 12/29/26 17:00:43.577

  [FAILED] in [It] - example.com/shop/s_test.go:6 @ 12/29/26 17:00:43.577
• [FAILED] [0.002 seconds]
[It] refunds
example.com/shop/s_test.go:6

  [FAILED] no money
  In [It] at: example.com/shop/s_test.go:6 @ 12/29/26 17:00:43.577

  There were additional failures detected.  To view them in detail run ginkgo -vv
</system-out>
    </testcase>
    <testcase name="restocks" classname="Shop" status="flaky" time="0.000">
      <properties>
        <property name="cluster" value="shard-2/kt-it7xwou7"></property>
        <property name="log" value="logs/shard-2/specs/restocks-7254b4d0df5078c0.log"></property>
      </properties>
      <flakyFailure message="passed on a retry. Failure recorded during attempt 1:" type="flaky">passed on a retry. Failure recorded during attempt 1:
first try
at example.com/shop/s_test.go:7</flakyFailure>
      <system-out>restocks
example.com/shop/s_test.go:7
  [FAILED] in [It] - example.com/shop/s_test.go:7 @ 12/29/26 17:00:44.599

  Attempt #1 Failed.  Retrying ↺ @ 12/29/26 17:00:44.599

↺ [FLAKEY TEST - TOOK 2 ATTEMPTS TO PASS] [0.000 seconds]
</system-out>
    </testcase>
    <testcase name="ships" classname="Shop" status="skipped" time="0.001">
      <properties>
        <property name="cluster" value="shard-2/kt-it7xwou7"></property>
        <property name="log" value="logs/shard-2/specs/ships-ec5a5e086bbc5785.log"></property>
      </properties>
      <skipped message="no lorry"></skipped>
    </testcase>
  </testsuite>
</testsuites>
