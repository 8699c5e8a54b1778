// Package lib is what the project's tests cover.
package lib

func Plain() int { return 1 }

func First() int { return 2 }

func Second() int { return 3 }

func Unused() int { return 4 }
