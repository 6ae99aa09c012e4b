//go:build exercise

// Exercise 4. Edit exercise.go; the README has the task.
package main

import "example.com/bonuslab/workshop/exercises"

func main() { exercises.SafeCommand(command, handle) }
