<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="1" errors="0" skipped="0" time="0.199">
  <testsuite name="specs" tests="1" failures="1" errors="0" skipped="0" time="0.199" timestamp="2026-12-29T16:58:41">
    <testcase name="Test" classname="specs" status="failed" time="0.199">
      <properties>
        <property name="cluster" value="kt-7gfeygxm"></property>
      </properties>
      <failure message="Test: exit 1" type="failed">Test: exit 1
its JUnit has 1 failed test: b</failure>
    </testcase>
  </testsuite>
</testsuites>
