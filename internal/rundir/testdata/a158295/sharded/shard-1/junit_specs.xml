<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="2" failures="1" errors="0" skipped="0" time="0.001">
  <testsuite name="Shop" tests="2" failures="1" errors="0" skipped="0" time="0.001" timestamp="2026-12-29T17:00:43">
    <testcase name="[sig-apps] sells" classname="Shop" status="passed" time="0.000">
      <properties>
        <property name="label" value="fast"></property>
        <property name="cluster" value="kt-qxblsym5"></property>
        <property name="log" value="logs/specs/sig-apps-sells-c931d3c28d9dc441.log"></property>
      </properties>
    </testcase>
    <testcase name="refunds" classname="Shop" status="failed" time="0.001">
      <properties>
        <property name="cluster" value="kt-qxblsym5"></property>
        <property name="log" value="logs/specs/refunds-4fdc1db8ceef1064.log"></property>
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
  </testsuite>
</testsuites>
