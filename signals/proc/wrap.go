package proc

import "slices"

// Through returns the command as a wrapper runs it: a program and its first arguments, such as "nice -n 5". Errors
// still name the command. Without a wrapper, or if its own program cannot be found, it stays as it is.
func (c Command) Through(wrapper []string) Command {
	if len(wrapper) == 0 {
		return c
	}
	own := c.prepare()
	if own.Err != nil {
		return c
	}
	c.Name = c.name()
	c.Path, c.Args = wrapper[0], slices.Concat(wrapper[1:], []string{own.Path}, c.Args)
	return c
}
