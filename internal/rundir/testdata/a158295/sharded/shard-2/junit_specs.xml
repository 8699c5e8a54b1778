<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="2" failures="0" errors="0" skipped="1" time="0.001">
  <testsuite name="Shop" tests="2" failures="0" errors="0" skipped="1" time="0.001" timestamp="2026-12-29T17:00:44">
    <testcase name="restocks" classname="Shop" status="flaky" time="0.000">
      <properties>
        <property name="cluster" value="kt-it7xwou7"></property>
        <property name="log" value="logs/specs/restocks-7254b4d0df5078c0.log"></property>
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
        <property name="cluster" value="kt-it7xwou7"></property>
        <property name="log" value="logs/specs/ships-ec5a5e086bbc5785.log"></property>
      </properties>
      <skipped message="no lorry"></skipped>
    </testcase>
  </testsuite>
</testsuites>
