-- Does in Neovim what a user would, and prints what it shows. See test_editors.py.
local seen = {}

local function await(what, probe)
  vim.wait(20000, function() return probe() and true end, 5)
  return assert(probe(), 'waited in vain for ' .. what)
end

local function go_to(pattern)
  vim.fn.cursor(1, 1)
  assert(vim.fn.search(pattern) > 0)
end

vim.lsp.config('opc', { on_exit = function(status) seen['exit status'] = status end })
vim.cmd.edit('main.op')
local main = vim.api.nvim_get_current_buf()
local function first_diagnostic() return vim.diagnostic.get(main)[1] end

local fault = await('a diagnostic', first_diagnostic)
seen.underlined = vim.api.nvim_buf_get_text(main, fault.lnum, fault.col, fault.end_lnum, fault.end_col, {})[1]

go_to('sqtr')
vim.lsp.buf.code_action({ apply = true })
await('the quick fix', function() return not first_diagnostic() end)
vim.lsp.buf.format({ timeout_ms = 20000 })
vim.cmd('silent write')

go_to('Level')
vim.cmd.normal('K')
local window = await('hover', function() return vim.b[main].lsp_floating_preview end)
local lines = vim.api.nvim_buf_get_lines(vim.api.nvim_win_get_buf(window), 0, -1, true)
seen.hover = vim.tbl_filter(function(line) return line ~= '' end, lines)
vim.api.nvim_win_close(window, true)

local client = vim.lsp.get_clients({ bufnr = main })[1]
local cursor = vim.lsp.util.make_position_params(0, client.offset_encoding)
local items = client:request_sync('textDocument/completion', cursor, 20000, main).result.items
seen.completion = vim.tbl_map(function(item) return item.label end, items)

vim.lsp.buf.document_symbol({
  on_list = function(list) seen.symbols = vim.tbl_map(function(item) return item.text end, list.items) end,
})
await('symbols', function() return seen.symbols end)

go_to('Half')
vim.cmd('silent normal ' .. vim.keycode('<C-]>'))
seen.definition = { vim.fn.expand('%:t'), vim.api.nvim_get_current_line():sub(vim.fn.col('.')) }

await('the same server', function() return vim.lsp.buf_is_attached(0, client.id) end)
vim.cmd('%substitute/200/300/')
seen['after the import changed'] = await('the importer to be checked', first_diagnostic).code

client:stop()
await('the exit', function() return seen['exit status'] end)
io.stdout:write(vim.json.encode(seen))
