<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="1" failures="0" errors="0" skipped="0" time="0.045">
  <testsuite name="specs" tests="1" failures="0" errors="0" skipped="0" time="0.045" timestamp="2026-12-31T17:25:26">
    <testcase name="check" classname="check" status="passed" time="0.045">
      <properties>
        <property name="step" value="check"></property>
        <property name="cluster" value="kept"></property>
        <property name="log" value="logs/specs/check-38ef7b21208ded28.log"></property>
      </properties>
    </testcase>
  </testsuite>
</testsuites>
